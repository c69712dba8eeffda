"""Bring files from the browser's computer to the kernel's."""

from pathlib import Path

import traitlets

from ..engine.files._file_bytes import MAX_FILE_BYTES
from ..engine.files._tables import FORMATS
from ..engine.files._write import atomic_write
from ..engine.utils import markup
from ..errors import EvalkitError
from ._app import App, assets


class Uploader(App):
    """`paths` lists what has been uploaded."""

    _esm, _css = assets("upload")
    limits = traitlets.Dict({"accept": ",".join(FORMATS), "most": MAX_FILE_BYTES}).tag(sync=True)
    text = traitlets.Unicode().tag(sync=True)

    def __init__(self, folder: Path) -> None:
        self.folder, self.paths, self._content = folder, list[Path](), bytearray()
        super().__init__(
            text=markup.paragraph(f"Files of up to {MAX_FILE_BYTES // 10**6} MB go to {folder}/.", "muted")
        )

    def on_store(self, name: str, size: int, start: int, content: bytes) -> None:
        """Take a part of a file, and save it once complete. If a different file has the name, this one gets a number."""
        if size > MAX_FILE_BYTES:
            raise EvalkitError(
                f"{name} is over {MAX_FILE_BYTES // 10**6} MB. Drag it into the file browser on the left."
            )
        self._content[start:] = content
        if len(self._content) < size:
            self.text = markup.paragraph(f"Receiving {name}: {len(self._content) / size:.0%}", "muted")
            return
        name, content, self._content = Path(name.replace("\\", "/")).name, bytes(self._content), bytearray()
        path, number = self.folder / name, 1
        while path.exists() and (path.is_dir() or path.read_bytes() != content):
            number += 1
            path = self.folder / f"{Path(name).stem}-{number}{Path(name).suffix}"
        with atomic_write(path) as draft:
            draft.write_bytes(content)
        self.paths.append(path)
        self.text = markup.banner("Saved.", "good", *(f'"{path.as_posix()}"' for path in self.paths))


def upload(folder: str | Path = "my_work") -> Uploader:
    """Show a button that saves the chosen files in the folder and shows the path of each."""
    return Uploader(Path(folder))
