"""The operators, filters and tests that a template may use, each as the JavaScript that gives Nunjucks's result."""

_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "mod": "%", "pow": "**", "tilde": "+ '' +", "eq": "=="}
_SIGNS |= {"ne": "!=", "strict eq": "===", "strict ne": "!==", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">="}
OPERATORS = {name: f"(a, b) => a {sign} b" for name, sign in _SIGNS.items()} | {
    "floordiv": "(a, b) => Math.floor(a / b)",
    "not": "a => !a",
    "copy": "a => a",
    "in": "(a, b) => Array.isArray(b) || typeof b === 'string' ? b.includes(a) : a in b",
    "method": "(value, name, ...rest) => value[name](...rest)",
}

_TEXT = "(x === false ? '' : x ?? '')"
_CAPITAL = "(word => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase())"
_DEFAULT = "(x, instead, ifFalsy) => (ifFalsy ? !x : x === undefined) ? instead : x"
_ESCAPE = r"""x => String(x ?? '').replace(/[&<>"'`\\]/g,
    c => ({'&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;'})[c] ?? `&#${c.charCodeAt()};`)"""
FILTERS = {
    "abs": "Math.abs",
    "capitalize": f"x => {_CAPITAL}({_TEXT})",
    "d": _DEFAULT,
    "default": _DEFAULT,
    "dump": "(x, indent) => JSON.stringify(x, null, indent)",
    "e": _ESCAPE,
    "escape": _ESCAPE,
    "first": "x => x[0]",
    "float": "(x, instead) => isNaN(parseFloat(x)) ? instead : parseFloat(x)",
    "indent": rf"""(x, width, all) => {_TEXT} && x.split('\n')
        .map((line, at) => (at || all ? ' '.repeat(width || 4) : '') + line).join('\n')""",
    "int": "(x, instead, base = 10) => isNaN(parseInt(x, base)) ? instead : parseInt(x, base)",
    "join": "(x, between, key) => (key ? [...x].map(entry => entry[key]) : x).join(between || '')",
    "last": "x => x[x.length - 1]",
    "length": f"x => x?.constructor === Object ? Object.keys(x).length : {_TEXT}.length",
    "list": "x => x.constructor === Object ? Object.entries(x).map(([key, value]) => ({key, value})) : x.split?.('') ?? x",
    "load": "x => JSON.parse(x)",
    "lower": f"x => {_TEXT}.toLowerCase()",
    "rejectattr": "(x, key) => x.filter(entry => !entry[key])",
    "replace": """(x, old, put, most = -1) => {
        if (!['string', 'number'].includes(typeof x)) return x;
        const parts = old === '' ? ['', ...String(x).split(''), ''] : String(x).split(old);
        return parts.reduce((text, part, at) => text + (most < 0 || at <= most ? put : old) + part) }""",
    "reverse": "x => typeof x === 'string' ? x.split('').reverse().join('') : [...x ?? []].reverse()",
    "round": """(x, digits = 0, way) =>
        Math[['ceil', 'floor'].includes(way) ? way : 'round'](x * 10 ** digits) / 10 ** digits""",
    "safe": "x => String(x ?? '')",
    "selectattr": "(x, key) => x.filter(entry => entry[key])",
    "sort": """(x, down, cased, key) => {
        const rank = entry => { const by = key ? entry[key] : entry; return cased ? by : by?.toLowerCase?.() ?? by };
        return [...x ?? []].sort((a, b) => ((rank(a) > rank(b)) - (rank(a) < rank(b))) * (down ? -1 : 1)) }""",
    "string": "x => x.toString()",
    "sum": "(x, key, start = 0) => start + x.reduce((total, entry) => total + (key ? entry[key] : entry), 0)",
    "title": f"x => {_TEXT}.split(' ').map({_CAPITAL}).join(' ')",
    "trim": "x => x.trim()",
    "truncate": f"""(x, most, midWord, end) => {{
        const text = {_TEXT}, size = most || 255, gap = midWord ? -1 : text.lastIndexOf(' ', size);
        return text.length <= size ? text : text.slice(0, gap < 0 ? size : gap) + (end ?? '...') }}""",
    "upper": f"x => {_TEXT}.toUpperCase()",
    "urlencode": """x => typeof x === 'string' ? encodeURIComponent(x) : (Array.isArray(x) ? x : Object.entries(x ?? {}))
        .map(pair => pair.map(encodeURIComponent).join('=')).join('&')""",
    "wordcount": rf"x => {_TEXT}.match(/\w+/g)?.length",
}
TESTS = {
    "defined": "x => x !== undefined",
    "divisibleby": "(x, by) => x % by === 0",
    "even": "x => x % 2 === 0",
    "falsy": "x => !x",
    "iterable": "x => !!x[Symbol.iterator]",
    "mapping": "x => x?.constructor === Object",
    "none": "x => x === null",
    "null": "x => x === null",
    "number": "x => typeof x === 'number'",
    "odd": "x => x % 2 === 1",
    "string": "x => typeof x === 'string'",
    "truthy": "x => !!x",
    "undefined": "x => x === undefined",
}
