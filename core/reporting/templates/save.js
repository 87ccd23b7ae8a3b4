/** Download a chart as a PNG under its title, in the colours that it has on the screen. */
async function downloadPng(svg) {
  const copy = svg.cloneNode(true), { width, height } = svg.viewBox.baseVal, margin = 24, heading = 64;
  copy.style.color = getComputedStyle(svg).color;
  const image = new Image();
  image.src = "data:image/svg+xml," + encodeURIComponent(new XMLSerializer().serializeToString(copy));
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), { width: 2 * (width + margin), height: 2 * (height + margin) + heading });
  const context = canvas.getContext("2d");
  context.fillStyle = getComputedStyle(svg.closest(".slide, body")).backgroundColor;
  context.fillRect(0, 0, canvas.width, canvas.height);
  Object.assign(context, { fillStyle: copy.style.color, font: "600 40px system-ui, sans-serif", textBaseline: "top" });
  context.fillText(svg.ariaLabel, margin, margin, 2 * width);
  context.drawImage(image, margin, margin + heading, 2 * width, 2 * height);
  Object.assign(document.createElement("a"), { href: canvas.toDataURL(), download: `${svg.ariaLabel}.png` }).click();
}

function bindSaveButtons(root) {
  for (const button of root.querySelectorAll(".save")) button.onclick = () => downloadPng(button.previousElementSibling);
}
