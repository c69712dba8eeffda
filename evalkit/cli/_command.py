"""What a command does before its arguments are checked: clear older reports, and take the project's defaults."""

from typing import Any

from typer.core import TyperCommand

from ..engine.files._write import remove_sealed
from ._project import Project


class ReportingCommand(TyperCommand):
    """Removes older reports first, so that after a failed command no stale report is mistaken for a new one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.ignore_unknown_options = ctx.resilient_parsing = True
        parsed, _, _ = self.make_parser(ctx).parse_args(list(args))
        ctx.ignore_unknown_options = ctx.resilient_parsing = False
        if "help" not in parsed:
            self.prepare(ctx, {name: value for name, value in parsed.items() if value is not None})
        return super().parse_args(ctx, args)

    def prepare(self, context: Any, typed: dict[str, Any]) -> None:
        _remove_reports(typed.get("report", []), typed)


class RunCommand(ReportingCommand):
    def prepare(self, context: Any, typed: dict[str, Any]) -> None:
        super().prepare(context, typed)
        project = Project.nearest()
        if "report" not in typed:
            _remove_reports(project.values("report"), typed)
        context.default_map = project.defaults(context, self.params, typed)


def _remove_reports(paths: list[str], typed: dict[str, Any]) -> None:
    if "dry_run" not in typed:  # which writes no report, and gives no verdict
        for path in paths:
            remove_sealed(path, "report")
