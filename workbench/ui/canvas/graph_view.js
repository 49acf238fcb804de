// A read-only graph view.

export default (component) => mountView(component, (root) => {
  const renderer = new GraphRenderer(root.querySelector(".canvas"), false);
  for (const button of root.querySelectorAll("[data-zoom]")) {
    button.onclick = () => renderer.zoom(Number(button.dataset.zoom));
  }
  return {
    renderer,
    update({ data }) {
      root.style.gridTemplateRows = `${data.height}px auto`;
      renderer.drawGraph(data.viewId, data.nodes, data.edges);
      renderLegend(root.querySelector(".legend"), data.legend);
    },
  };
});
