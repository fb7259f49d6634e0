// Keeps the page current. The socket only says that something changed; the page is then read again from
// the records and morphed in place, so that scroll, zoom, open rows and typed text stay as they are.
(() => {
  const SIGNED_OUT = 4401, SILENCE = 40_000, STALE_AFTER = 60;
  const $ = (selector) => document.querySelector(selector);
  const STATES = {
    connecting: ["Connecting", ""],
    connected: ["Connected", ""],
    paused: ["Display paused", "The display is paused. The controller is not: it goes on deciding and writing."],
    lost: ["Reconnecting", "The server cannot be reached. What you see may be out of date."],
    "signed-out": ["Signed out", "You are signed out, so this page no longer updates. Reload it to sign in."],
  };
  let socket, watched, stamp, silence;
  let link = "connecting", paused = false, behind = false, busy = false, readAt = Date.now();

  function show(state = link) {
    link = state;
    const shown = paused && link === "connected" ? "paused" : link;
    const [word, sentence] = STATES[shown];
    if ($("#connection").dataset.state === shown) return;
    Object.assign($("#connection"), { textContent: word }).dataset.state = shown;
    Object.assign($("#display-notice p"), { textContent: sentence, hidden: !sentence });
  }

  function connect() {
    watched = $("#page").dataset.watch;
    const mine = (socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/?run=${watched}`));
    mine.onmessage = ({ data }) => {
      if (mine !== socket) return;
      clearTimeout(silence);
      silence = setTimeout(() => reconnect("lost"), SILENCE);
      const latest = JSON.parse(data).stamp;
      behind ||= latest !== stamp;
      stamp = latest;
      show("connected");
      catchUp();
    };
    mine.onclose = ({ code }) => mine === socket && (code === SIGNED_OUT ? show("signed-out") : reconnect("lost"));
  }

  function reconnect(state) {
    clearTimeout(silence);
    const old = socket;
    socket = null;
    old?.close();
    show(state);
    setTimeout(connect, state === "lost" ? 1000 + 1000 * Math.random() : 0);
  }

  // A list holds still while someone reads it: with a row open, or scrolled past its top.
  function address(hold) {
    const url = new URL(location.href), list = $("[data-hold]");
    const reading = list && (hold || list.querySelector("details[open]") || list.getBoundingClientRect().top < 0);
    if (reading && !url.searchParams.has("before")) url.searchParams.set("before", list.dataset.hold);
    return url;
  }

  async function read(selector, url = address()) {
    const asked = location.href;
    const response = await fetch(url, { redirect: "manual" });
    if (response.type === "opaqueredirect") return show("signed-out");
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector(selector);
    if (asked !== location.href && selector === "#page") return void (behind = true);
    if (!fresh || !$(selector)) return;
    Idiomorph.morph($(selector), fresh, {
      callbacks: {
        beforeNodeMorphed: (old) => !old.hasAttribute?.("data-keep"),
        beforeAttributeUpdated: (name, element) => element.matches("progress, [type=hidden]") || !["open", "value", "checked", "selected"].includes(name),
      },
    });
    if (selector === "#page") readAt = Date.now();
    document.dispatchEvent(new Event("redraw"));
  }

  async function catchUp() {
    if (busy || paused || !behind || document.hidden) return;
    [busy, behind] = [true, false];
    const began = Date.now();
    try {
      await read("#page");
    } catch {
      behind = true;
      show("lost");
    }
    if (watched !== $("#page").dataset.watch) reconnect(link);
    // A slow page is read less often, so that viewers never keep the server busy.
    setTimeout(() => { busy = false; catchUp(); }, Math.max(behind && link === "lost" ? 3000 : 700, 3 * (Date.now() - began)));
  }

  function remember(change) {
    const url = new URL(location.href);
    if (!url.searchParams.has("run")) url.searchParams.set("run", $("#page").dataset.run);
    change(url.searchParams);
    history.replaceState(null, "", url);
  }

  const readPart = (selector, url) => read(selector, url).catch(() => show("lost"));

  document.addEventListener("zoom", ({ detail: [since, until], target }) => {
    remember((query) => {
      for (const name of ["last", "since", "until"]) query.delete(name);
      if (since) { query.set("since", since); query.set("until", until); }
    });
    readPart(paused ? `#${target.parentElement.id}` : "#page"); // at the resolution of the new range
  });

  document.addEventListener("toggle", ({ target: row }) => {
    const seq = row.dataset.row;
    if (!seq || row.open === new URL(location.href).searchParams.has("open", seq)) return;
    remember((query) => (row.open ? query.append("open", seq) : query.delete("open", seq)));
    if (row.open) readPart(`#${row.id}`, address(true));
  }, true);

  function closeMenus(except) {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
    if (!except?.closest("#menu, #sidebar")) document.body.classList.remove("menu-open");
  }

  document.addEventListener("click", ({ target }) => {
    closeMenus(target);
    if (target.closest("#menu")) document.body.classList.toggle("menu-open");
    if (!target.closest("#freeze")) return;
    paused = !paused;
    $("#freeze").setAttribute("aria-pressed", paused);
    $("#freeze span").textContent = paused ? "Resume display" : "Pause display";
    show();
    catchUp();
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") closeMenus(null);
    if (event.key === "/" && $("#q") && !event.target.matches("input, textarea, select")) {
      event.preventDefault();
      $("#q").focus();
    }
  });
  document.addEventListener("change", ({ target }) => target.closest("[data-submit-on-change]")?.requestSubmit());
  document.addEventListener("visibilitychange", catchUp);

  setInterval(() => {
    const age = $("#age");
    if (!age) return;
    const seconds = Number(age.dataset.age) + Math.round((Date.now() - readAt) / 1000);
    const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
    age.textContent = `Data ${Math.round(seconds / size)} ${unit} old`;
    age.classList.toggle("stale", seconds > STALE_AFTER);
  }, 1000);

  connect();
})();
