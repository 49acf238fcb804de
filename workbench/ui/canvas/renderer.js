// Graph rendering with vis-network. The server owns the graph and the node positions; the renderer applies diffs.

const [GREY, BLUE, GREEN, RED] = ["agree", "confirmed", "added", "rejected"].map((style) => EDGE_STYLES[style].color);

// Parallel edges have an explicit `id`. Any other edge is identified by its endpoints.
const getEdgeId = (edge) => edge.id ?? `${Math.min(edge.from, edge.to)}-${Math.max(edge.from, edge.to)}`;

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children); // strings become text nodes, so users' names are never markup
  return element;
}

// Streamlit calls the default export on every data change, so the view is created once and cached on the root element.
function mountView(component, createView) {
  const root = component.parentElement.querySelector(".root");
  const updateView = () => (root.view ??= createView(root)).update(component);
  if (window.vis) updateView();
  else window.addEventListener("vis-ready", updateView, { once: true });
  return () => {
    window.removeEventListener("vis-ready", updateView);
    // Streamlit also calls this cleanup for a superseded update, when the view may hold unsaved verdicts.
    if (root.isConnected) return;
    root.view?.renderer.network.destroy();
    delete root.view;
  };
}

function renderLegend(target, labelByStyle) {
  target.replaceChildren(...Object.entries(labelByStyle).map(([style, name]) => {
    const { color, dashes } = EDGE_STYLES[style];
    const swatch = createElement("span");
    swatch.innerHTML = `<svg width="36" height="8" aria-hidden="true"><path d="M2 4H34" stroke="${color}"
      stroke-width="2.5" stroke-linecap="round" stroke-dasharray="${dashes.join() || "none"}"/></svg>`;
    return createElement("span", {}, swatch, name);
  }));
}

// Per-tab state that persists across navigation and reloads.
const readSessionValue = (key) => JSON.parse(sessionStorage.getItem(`workbench:${key}`));
const writeSessionValue = (key, value) => sessionStorage.setItem(`workbench:${key}`, JSON.stringify(value));

// Returns the least curved shape of `edge` that overlaps the fewest `nodes`, since an overlap looks like a causal chain.
function findLeastOccludedCurve(edge, nodes) {
  const [a, b] = [edge.from, edge.to].map((id) => nodes.find((node) => node.id === id));
  const length = Math.hypot(b.x - a.x, b.y - a.y), heading = Math.atan2(a.y - b.y, b.x - a.x);
  const nearbyNodes = nodes.filter((node) => node !== a && node !== b && Math.hypot(node.x - a.x, node.y - a.y) < length + 70);
  let best = { overlapCount: Infinity };
  for (const curvature of [0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3, 0.45, -0.45]) {
    // The control point that vis-network gives a curve of this roundness.
    const radius = (Math.abs(curvature) + 1) / 2 * length, angle = heading + (curvature + 1) / 2 * Math.PI;
    const controlPoint = { x: a.x + radius * Math.sin(angle), y: a.y + radius * Math.cos(angle) };
    const overlappingNodes = new Set();
    for (let t = 0; t < 1; t += 16 / length) {
      const [x, y] = ["x", "y"].map((axis) => (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * controlPoint[axis] + t * t * b[axis]);
      for (const node of nearbyNodes) {
        const [halfWidth, halfHeight] = node.bars ? [74, 37] : [Math.min(72, 4.2 * node.label.length + 14), 21];
        if (Math.abs(node.y - y) < halfHeight && Math.abs(node.x - x) < halfWidth) overlappingNodes.add(node);
      }
    }
    if (overlappingNodes.size < best.overlapCount) best = { overlapCount: overlappingNodes.size, curvature };
    if (!overlappingNodes.size) break;
  }
  return { enabled: !!best.curvature, type: best.curvature > 0 ? "curvedCW" : "curvedCCW", roundness: Math.abs(best.curvature) };
}

// Renders a node as a bar chart: per state, a hollow bar for the baseline and a filled bar for the scenario.
// vis-network keeps a node's first renderer, so the renderer looks up the current data on each frame.
function createBarChartRenderer(getNode, getThemeColor, face) {
  const width = 140, height = 66, maxBarHeight = 36;
  return ({ ctx, x, y }) => ({
    nodeDimensions: { width, height },
    drawNode() {
      const node = getNode();
      const left = x - width / 2, baselineY = y + height / 2 - 5, slotWidth = (width - 14) / node.bars.length;
      const maxProbability = Math.max(...node.bars.flat()), barWidth = Math.min(slotWidth * 0.38, 20);
      Object.assign(ctx, { fillStyle: getThemeColor("secondary-background"),
        strokeStyle: node.annotation ? BLUE : node.isEmphasized ? getThemeColor("text") : GREY,
        lineWidth: node.annotation || node.isEmphasized ? 3 : 1, font: `15px ${face}`, textAlign: "center", textBaseline: "middle" });
      ctx.beginPath();
      ctx.roundRect(left, y - height / 2, width, height, 6);
      ctx.fill();
      ctx.stroke();
      ctx.fillStyle = getThemeColor("text");
      const label = node.label.length > 22 ? `${node.label.slice(0, 21)}…` : node.label;
      ctx.fillText(node.annotation ? `${label} (${node.annotation})` : label, x, y - height / 2 + 13, width - 8);
      node.bars.forEach(([baseline, low, high], index) => {
        const centerX = left + 7 + slotWidth * (index + 0.5);
        Object.assign(ctx, { strokeStyle: GREY, lineWidth: 1.2, fillStyle: BLUE, globalAlpha: 1 });
        ctx.strokeRect(centerX - barWidth - 1, baselineY, barWidth, -maxBarHeight * baseline / maxProbability);
        ctx.fillRect(centerX + 1, baselineY, barWidth, -maxBarHeight * low / maxProbability);
        ctx.globalAlpha = 0.3;
        ctx.fillRect(centerX + 1, baselineY, barWidth, -maxBarHeight * high / maxProbability);
      });
      ctx.globalAlpha = 1;
    },
  });
}

class GraphRenderer {
  constructor(container, isEditable) {
    this.container = container;
    this.nodes = new vis.DataSet();
    this.edges = new vis.DataSet();
    this.serializedItemById = new Map();
    this.network = new vis.Network(container, { nodes: this.nodes, edges: this.edges }, {
      physics: false,
      layout: { improvedLayout: false },
      interaction: { dragNodes: isEditable, zoomView: isEditable, selectable: isEditable, selectConnectedEdges: false,
        tooltipDelay: 250, zoomSpeed: 0.6 },
      nodes: { shape: "box", margin: 7, widthConstraint: { maximum: 122 }, chosen: false },
      edges: { chosen: false, arrowStrikethrough: false },
    });
    // The coordinates are already invalid at unmount, so the viewport is saved after each draw.
    this.network.on("afterDrawing", () => {
      if (isEditable && this.viewId && container.isConnected && container.clientWidth > 0) {
        writeSessionValue(`view:${this.viewId}`, { position: this.network.getViewPosition(), scale: this.network.getScale() });
      }
    });
    if (!isEditable) this.network.on("resize", () => requestAnimationFrame(() => this.fit()));
  }

  drawGraph(viewId, nodes, edges) {
    const computedStyle = getComputedStyle(this.container);
    const getThemeColor = (name) => computedStyle.getPropertyValue(`--st-${name}-color`);
    const savedViewport = this.viewId === viewId ? null : readSessionValue(`view:${viewId}`);
    const size = nodes.length > 16 && nodes.every((node) => node.label.length <= 11) ? 22 : 16; // short labels fit a larger font
    const positions = JSON.stringify(nodes.map(({ id, x, y }) => [id, x, y]));
    if (positions !== this.positions) Object.assign(this, { positions, curveCache: new Map() });
    this.syncDataSet(this.nodes, nodes.map((node) => ({
      id: node.id, x: node.x, y: node.y, label: node.label, hidden: !!node.hidden, title: node.tooltip || undefined,
      shapeProperties: { borderRadius: node.isRounded ? 18 : 6 }, borderWidth: node.isEmphasized || node.selected ? 3 : 1,
      color: { background: getThemeColor(node.isRounded ? "background" : "secondary-background"),
        border: node.selected ? BLUE : node.isEmphasized ? getThemeColor("text") : GREY },
      font: { color: getThemeColor("text"), size, face: computedStyle.fontFamily },
      ...(node.bars && { shape: "custom", chart: node,
        ctxRenderer: createBarChartRenderer(() => this.nodes.get(node.id).chart, getThemeColor, computedStyle.fontFamily) }),
    })));
    this.syncDataSet(this.edges, edges.map((edge) => ({
      id: getEdgeId(edge), from: edge.from, to: edge.to, hidden: !!edge.hidden,
      width: 1.4 + 4.6 * (edge.weight ?? 0), dashes: EDGE_STYLES[edge.style].dashes.length > 0 && EDGE_STYLES[edge.style].dashes,
      color: { color: edge.selected ? getThemeColor("text") : EDGE_STYLES[edge.style].color, inherit: false,
        opacity: edge.isFaded ? 0.35 : 1 },
      shadow: { enabled: !!edge.selected, color: "#56B4E9", size: 10, x: 0, y: 0 },
      label: edge.withinCluster?.isSuspect ? edge.withinCluster.status : edge.label ?? " ",
      font: { color: edge.label ? getThemeColor("text") : RED, face: computedStyle.fontFamily,
        strokeColor: getThemeColor("background"), strokeWidth: 4 },
      smooth: this.getCurve(edge, nodes),
      // A latent confounder is drawn as a bidirected edge, or as a circle at the tail of a directed edge.
      arrows: { to: { enabled: !!(edge.isDirected || edge.hasLatentConfounder), scaleFactor: 0.75 },
        from: { enabled: !!edge.hasLatentConfounder, scaleFactor: 0.75, type: edge.isDirected ? "circle" : "arrow" } },
    })));
    if (this.viewId === viewId) return;
    this.viewId = viewId;
    this.network.redraw();
    if (savedViewport) this.network.moveTo(savedViewport);
    else this.fit();
  }

  getCurve(edge, nodes) {
    if (edge.curvature) { // the signed curvature of a parallel edge, which stays on the same side when reversed
      return { enabled: true, type: edge.curvature > 0 === edge.from < edge.to ? "curvedCW" : "curvedCCW", roundness: Math.abs(edge.curvature) };
    }
    const key = `${edge.from}>${edge.to}`;
    if (!this.curveCache.has(key)) this.curveCache.set(key, findLeastOccludedCurve(edge, nodes));
    return this.curveCache.get(key);
  }

  syncDataSet(dataSet, items) {
    const expectedIds = new Set(items.map((item) => item.id));
    const removedIds = dataSet.getIds().filter((id) => !expectedIds.has(id));
    removedIds.forEach((id) => this.serializedItemById.delete(id));
    dataSet.remove(removedIds);
    const changedItems = items.filter((item) => this.serializedItemById.get(item.id) !== JSON.stringify(item));
    changedItems.forEach((item) => this.serializedItemById.set(item.id, JSON.stringify(item)));
    if (changedItems.length) dataSet.update(changedItems);
  }

  fit() {
    const visibleNodes = this.nodes.get().filter((node) => !node.hidden);
    const viewport = visibleNodes.length && this.computeViewport(visibleNodes);
    if (viewport.scale > 0) this.network.moveTo(viewport);
  }

  // Returns the center and the largest scale at which `visibleNodes` fit the container.
  computeViewport(visibleNodes) {
    const getRange = (axis) => [Math.min(...visibleNodes.map((node) => node[axis])), Math.max(...visibleNodes.map((node) => node[axis]))];
    const [left, right] = getRange("x"), [top, bottom] = getRange("y");
    const { clientWidth: width, clientHeight: height } = this.container;
    const margin = Math.max(90, ...visibleNodes.map((node) => 40 + 18 * node.label.split("\n").length));
    const scale = Math.min(1.1, width / (right - left + 170), height / (bottom - top + margin));
    return { position: { x: (left + right) / 2, y: (top + bottom) / 2 }, scale };
  }

  zoom(factor) {
    this.network.moveTo({ scale: this.network.getScale() * factor });
  }

  // Centers the nodes `ids` if any is outside the viewport.
  panToNodes(ids) {
    const points = ids.map((id) => this.network.getPosition(id));
    const isInViewport = ({ x, y }) => x > 0 && y > 0 && x < this.container.clientWidth && y < this.container.clientHeight;
    if (points.every((point) => isInViewport(this.network.canvasToDOM(point)))) return;
    const getMean = (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
    this.network.moveTo({ position: { x: getMean("x"), y: getMean("y") } });
  }

  // If `shouldStart(event)`, a drag between two nodes calls `onEdge(source, target)` and does not move the node.
  enableEdgeDrawing(shouldStart, onEdge) {
    const getPointerPosition = (event) => {
      const box = this.container.getBoundingClientRect();
      return { x: event.clientX - box.left, y: event.clientY - box.top };
    };
    let from, dragPosition;
    this.container.addEventListener("pointerdown", (event) => {
      from = shouldStart(event) ? this.network.getNodeAt(getPointerPosition(event)) : undefined;
      if (from === undefined) return;
      event.stopPropagation();
      this.container.setPointerCapture(event.pointerId);
    }, true);
    this.container.addEventListener("pointermove", (event) => {
      if (from === undefined) return;
      dragPosition = this.network.DOMtoCanvas(getPointerPosition(event));
      this.network.redraw();
    });
    this.container.addEventListener("pointerup", (event) => {
      if (from === undefined) return;
      const source = from, target = this.network.getNodeAt(getPointerPosition(event));
      from = dragPosition = undefined;
      this.network.redraw();
      if (target !== undefined && target !== source) onEdge(source, target);
    });
    this.network.on("afterDrawing", (context) => {
      if (!dragPosition) return;
      const start = this.network.getPosition(from);
      Object.assign(context, { strokeStyle: GREEN, lineWidth: 3 });
      context.stroke(new Path2D(`M${start.x} ${start.y}L${dragPosition.x} ${dragPosition.y}`));
    });
  }
}
