// Where the page's data comes from: the report's own file, or the server of `harness view`.
// `overview` and `run` give the very same object for as long as nothing has changed.

const embedded = JSON.parse(document.getElementById("data").textContent);

function fromFile({ overview, pages }) {
  return {
    live: false,
    overview: async () => overview,
    async run(key) {
      const bytes = Uint8Array.from(atob(pages[key]), (character) => character.charCodeAt(0));
      return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
    },
  };
}

function fromServer() {
  const latest = new Map();
  async function get(path, query = {}) {
    const address = `${path}${location.search}&${new URLSearchParams(query)}`;
    const known = latest.get(address);
    const headers = known ? { "If-None-Match": known.version } : {};
    const response = await fetch(address, { headers, cache: "no-store" });
    if (response.status === 304) return known.value;
    if (!response.ok) throw new Error(await response.text());
    const value = await response.json();
    const version = response.headers.get("ETag");
    if (version) latest.set(address, { version, value });
    return value;
  }
  return {
    live: true,
    overview: () => get("overview"),
    run: (key) => get("run", { key }),
    search: (text) => get("search", { text }),
  };
}

export const source = embedded ? fromFile(embedded) : fromServer();
