"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
// Taken before any highlight, so that a saved figure is the plain one.
const plain = new Map(all("figure").map((f) => [f, new XMLSerializer().serializeToString(f.querySelector("svg"))]));
let chosen = null;

function choose(latent) {
  chosen = latent;
  document.body.classList.toggle("choosing", chosen !== null);
  for (const part of all("[data-of]")) part.classList.toggle("lit", part.dataset.of.split(" ").includes(chosen));
  for (const control of all("[data-choose]")) control.setAttribute("aria-pressed", control.dataset.choose === chosen);
}

function save(figure) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([plain.get(figure)], { type: "image/svg+xml" }));
  link.download = `${figure.dataset.name}.svg`;
  link.click();
}

for (const control of all("[data-choose]")) {
  const toggle = () => choose(chosen === control.dataset.choose ? null : control.dataset.choose);
  control.addEventListener("click", toggle);
  if (control instanceof HTMLButtonElement) continue;
  control.setAttribute("role", "button");
  control.setAttribute("tabindex", "0");
  control.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    toggle();
  });
}
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
choose(null);

for (const figure of plain.keys()) {
  const [zoom, canvas, svg] = ["[data-zoom]", ".canvas", "svg"].map((selector) => figure.querySelector(selector));
  figure.querySelector("[data-save]").addEventListener("click", () => save(figure));
  zoom.addEventListener("click", () => zoom.setAttribute("aria-pressed", figure.classList.toggle("actual")));
  new ResizeObserver(() => (zoom.hidden = svg.width.baseVal.value <= canvas.clientWidth)).observe(canvas);
}
