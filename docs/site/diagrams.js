// Draws the Mermaid blocks, as a forge does.
const diagrams = document.querySelectorAll("code.language-mermaid");
if (diagrams.length) {
  const library = document.createElement("script");
  library.src = new URL("mermaid.js", document.currentScript.src);
  library.onload = () => mermaid.run({ nodes: diagrams });
  document.head.append(library);
}
