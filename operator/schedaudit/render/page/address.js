// The URL's hash holds the whole state of the page, as in #ID?verdict=Blocking&search=web. ID names the open entry.

const FILTERS = ["verdict", "change", "search", "namespace", "rule", "trigger"];

function readAddress() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)/s);
  const parameters = new URLSearchParams(query);
  // Unlike decodeURIComponent, URLSearchParams accepts a link that was cut in the middle of an escape.
  const id = new URLSearchParams(`id=${path}`).get("id");
  return { id, ...Object.fromEntries(FILTERS.map((name) => [name, parameters.get(name) ?? ""])) };
}

function addressOf(state) {
  const query = new URLSearchParams(FILTERS.filter((name) => state[name]).map((name) => [name, state[name]])).toString();
  return `#${encodeURIComponent(state.id.toWellFormed()).replaceAll("%2F", "/")}${query && `?${query}`}`;
}

// A link keeps the filters, so it is drawn again whenever they change.
function linkTo(entry, selector, ...content) {
  return Object.assign(element(selector, content), { href: addressOf({ ...readAddress(), id: entry.id }) });
}
