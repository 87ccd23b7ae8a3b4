const STEPS = { ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1, Home: -Infinity, End: Infinity };

/** Bind the keys and buttons to the slides in `root`. Return a function that removes the key listener. */
function runDeck(root) {
  const stage = root.querySelector(".stage"), slides = [...stage.children];
  const isFullscreen = () => stage.matches(":fullscreen");
  const move = (step) => {
    const current = root.dataset.index = Math.max(0, Math.min(Number(root.dataset.index ?? 0) + step, slides.length - 1));
    slides.forEach((slide, index) => slide.hidden = index !== current);
    root.querySelector("output").value = `${current + 1} of ${slides.length}`;
  };
  const onKey = (event) => {
    // Outside full screen, other keys scroll the page, and inputs keep the arrow keys.
    const isDeckKey = isFullscreen() || (/^Arrow(Left|Right)$/.test(event.key) && !event.target.closest("input:not([type=checkbox]), textarea, [role=menu]"));
    if (!isDeckKey || !(event.key in STEPS) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    move(STEPS[event.key]);
  };
  root.querySelector(".start").hidden = !document.fullscreenEnabled;
  root.querySelector(".start").onclick = () => { move(-Infinity); stage.requestFullscreen(); stage.focus(); };
  root.querySelector(".previous").onclick = () => move(-1);
  root.querySelector(".next").onclick = () => move(1);
  stage.onclick = (event) => isFullscreen() && move(event.clientX < innerWidth / 4 ? -1 : 1);
  bindSaveButtons(root);
  move(0);
  document.addEventListener("keydown", onKey);
  return () => document.removeEventListener("keydown", onKey);
}
