// The review editor: a graph canvas, a sorted edge list and verdict buttons that share one selection.

const BUTTON_ID_BY_KEY = { k: "keep", r: "reverse", x: "reject", Delete: "reject", Backspace: "reject", l: "linked", u: "unsure",
  h: "latentConfounder", "+": "zoomIn", "-": "zoomOut", 0: "fit" };

class ReviewEditor {
  constructor(root) {
    this.root = root;
    this.ui = Object.fromEntries([...root.querySelectorAll("[id]")].map((child) => [child.id, child]));
    this.renderer = new GraphRenderer(root.querySelector(".canvas"), true);
    this.rowById = new Map();
    this.selectedId = this.focusedId = null;
    this.ui.reviewer.value = localStorage.getItem("workbench:reviewer") ?? `Reviewer ${Math.random().toString(36).slice(2, 6)}`;
    this.bindEventHandlers();
  }

  update({ data, setStateValue }) {
    this.setStateValue = setStateValue;
    const isNewView = this.outbox?.viewId !== data.viewId;
    if (isNewView) this.outbox = new Outbox(data.viewId);
    const acknowledgedEvents = this.outbox.acknowledge(Object.keys(data.acknowledged));
    const errors = acknowledgedEvents.map((event) => data.acknowledged[event.id]).filter(Boolean);
    if (errors.length) Object.assign(this.ui.error, { textContent: errors.at(-1), hidden: false });
    this.isFitPending ||= acknowledgedEvents.some((event) => event.kind === "tidy");
    if (isNewView || data.session !== this.session) { // a new server session has no selection and no events
      [this.session, this.lastSentSelection] = [data.session, null];
      if (this.outbox.events.length) this.flushOutbox();
    }
    if (this.outbox.events.length && !isNewView) return; // the optimistic state is newer than `data`
    if (!this.data) this.initialize(data);
    this.data = structuredClone(data);
    this.labelById = new Map(data.nodes.map((node) => [node.id, node.label]));
    this.renderLegend();
    this.ui.nodeLabels.replaceChildren(...data.nodes.map((node) => createElement("option", { value: node.label })));
    if (!this.labelById.has(this.focusedId)) this.focusedId = null;
    if (!this.selectedEdge) this.selectedId = null;
    this.render();
    if (this.isAdvancePending && data.order === "guided") {
      this.isAdvancePending = false;
      this.selectEdge(this.guidedQueue.length ? getEdgeId(this.guidedQueue[0]) : null);
    }
    if (data.requestedEdge && readSessionValue("requested") !== data.requestedEdge.time) { // set by another page
      writeSessionValue("requested", data.requestedEdge.time);
      if (data.edges.some((edge) => getEdgeId(edge) === data.requestedEdge.id)) this.selectEdge(data.requestedEdge.id);
    }
    this.sendSelection();
    if (this.isFitPending) this.renderer.fit();
    this.isFitPending = false;
  }

  // If `hasPaths`, the edges are relational dependencies, which have one sort order and no latent confounders.
  initialize({ viewId, order, hasPaths }) {
    const { ui, root } = this;
    ui.threshold.value = readSessionValue(`threshold:${viewId}`) ?? 0;
    ui.order.value = order;
    root.classList.toggle("relational", !!hasPaths);
    ui.order.hidden = ui.latentConfounder.hidden = ui.latentConfounder.disabled = !!hasPaths;
  }

  renderLegend() {
    const legend = this.root.querySelector(".legend"), { hidden, ...directLabels } = LEGEND_LABELS;
    const circleLabels = this.data.edges.filter((edge) => edge.mayBeConfounder).map(getEdgeStyle).sort()
      .map((style) => [style, EDGE_STYLES[style].label]);
    renderLegend(legend, this.data.hasPaths ? directLabels : { ...LEGEND_LABELS, ...Object.fromEntries(circleLabels) });
    legend.append("Thicker is stronger. Weight is closeness of relation, not a probability.");
  }

  get selectedEdge() {
    return this.data.edges.find((edge) => getEdgeId(edge) === this.selectedId);
  }

  // The pending edges whose impact exceeds the tolerance, by descending priority.
  get guidedQueue() {
    return this.listedEdges.filter((edge) => isPending(edge) && edge.impact > Number(this.ui.tolerance.value));
  }

  // Sends the reviewer's name, the sort order and the selected edge id to the server, if any has changed.
  sendSelection() {
    const reviewer = this.ui.reviewer.value.trim();
    const selection = { reviewer, order: this.ui.order.value, edge: this.selectedId };
    if (JSON.stringify(selection) === this.lastSentSelection) return;
    this.lastSentSelection = JSON.stringify(selection);
    localStorage.setItem("workbench:reviewer", reviewer);
    this.setStateValue("selection", selection);
  }

  sendEvent(event) {
    this.outbox.add({ ...event, reviewer: this.ui.reviewer.value.trim() });
    this.flushOutbox();
    this.ui.error.hidden = true;
    this.render();
  }

  // Streamlit runs the callback only if the value changes, so the value includes the session id.
  flushOutbox() {
    this.setStateValue("events", { session: this.session, batch: [...this.outbox.events] });
  }

  // Applies `verdicts` optimistically. The server's response adds the implied orientations, or rolls them back.
  submitVerdicts(verdicts) {
    const resolves = getEdgeId(verdicts[0]) === this.selectedId && !!this.selectedEdge?.isDisputed;
    for (const { id, from, to, statement, reason } of verdicts) {
      let edge = this.data.edges.find((candidate) => getEdgeId(candidate) === getEdgeId({ id, from, to }));
      if (!edge) this.data.edges.push(edge = { status: "added", weight: null });
      const rule = STATEMENT_RULES[statement], status = rule.has_edge && edge.status === "added" ? "added" : rule.status;
      const orientedBy = rule.is_directed ? "reviewer" : status === "unsure" ? edge.orientedBy : null;
      Object.assign(edge, { from, to, status, orientedBy, reason, isOverridden: false, isDisputed: false, looksConfounded: false,
        mayBeConfounder: edge.mayBeConfounder && rule.has_edge === null,
        hasLatentConfounder: rule.has_latent_confounder });
    }
    this.sendEvent({ kind: "verdicts", verdicts, resolves });
  }

  submitSelectedVerdict(statement, isReversed = false) {
    if (!this.selectedEdge || this.isAdvancePending) return; // in guided order, ignore keys until the selection advances
    const { id, from, to } = this.selectedEdge;
    this.isAdvancePending = this.ui.order.value === "guided" && isPending(this.selectedEdge);
    const endpoints = isReversed ? { from: to, to: from } : { from, to };
    const inputText = this.ui.reason.value.trim();
    const isSameVerdict = !isReversed && statement === getStatement(this.selectedEdge);
    // An unedited reason belongs to the previous verdict, so a different verdict clears it.
    this.submitVerdicts([{ id, ...endpoints, statement, reason: isSameVerdict || inputText !== this.selectedEdge.reason ? inputText : "" }]);
  }

  // Resubmits the selected edge's verdict with an edited reason. A pending edge's reason is sent with its verdict.
  saveReason() {
    const edge = this.selectedEdge;
    if (!edge || isPending(edge) || edge.isDisputed || edge.reason === this.ui.reason.value.trim()) return;
    this.submitSelectedVerdict(getStatement(edge));
  }

  selectEdge(id) {
    if (id !== this.selectedId) this.saveReason();
    this.selectedId = id;
    this.ui.error.hidden = true;
    this.render();
    this.sendSelection();
    if (!this.selectedEdge) return;
    const row = this.rowById.get(id), list = this.ui.list;
    list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
    this.renderer.panToNodes([this.selectedEdge.from, this.selectedEdge.to]);
  }

  moveSelection(offset) {
    const ids = this.listedEdges.map(getEdgeId);
    if (ids.length) this.selectEdge(ids[Math.max(0, Math.min(ids.length - 1, ids.indexOf(this.selectedId) + offset))]);
  }

  focusNode(nodeId) {
    this.focusedId = nodeId;
    this.selectedId = null;
    this.ui.search.value = this.labelById.get(nodeId) ?? "";
    this.render();
    this.sendSelection();
    this.renderer.fit();
  }

  render() {
    const { ui, data, focusedId } = this, order = ui.order.value, isGuided = order === "guided";
    const threshold = isGuided ? 0 : Number(ui.threshold.value);
    const getSortKey = (edge) => edge[isGuided ? "priority" : order] ?? -1;
    const isWeak = (edge) => edge.weight !== null && edge.weight < threshold;
    const isIncident = (edge) => focusedId === null || edge.from === focusedId || edge.to === focusedId;
    const isSelected = (edge) => getEdgeId(edge) === this.selectedId;
    this.listedEdges = data.edges.filter((edge) => isSelected(edge) || (isIncident(edge) && !isWeak(edge)));
    this.listedEdges.sort((a, b) => getSortKey(b) - getSortKey(a));
    this.weakEdges = data.edges.filter((edge) => edge.status === "unreviewed" && isIncident(edge) && isWeak(edge));
    const visibleEdges = new Set(this.listedEdges.filter((edge) => isDirect(edge) || edge.hasLatentConfounder || isSelected(edge)));
    const neighborhoodIds = new Set([focusedId, ...[...visibleEdges].flatMap((edge) => [edge.from, edge.to])]);
    const styledEdges = data.edges.map((edge) => (
      { ...edge, style: getEdgeStyle(edge), isDirected: !!edge.orientedBy, hidden: !visibleEdges.has(edge), selected: isSelected(edge) }));
    // In a time series, each edge is also drawn shifted to every earlier step. The id before "@" is the original's.
    const shiftedEdges = styledEdges.flatMap((edge) => (edge.shiftedEdges ?? []).map(([from, to], index) => (
      { ...edge, id: `${getEdgeId(edge)}@${index}`, from, to, isFaded: !edge.selected })));
    const bidirectedEdges = (data.bidirectedEdges ?? []).map(([from, to]) => (
      { id: `@${from}-${to}`, from, to, style: "hidden", hasLatentConfounder: true, isFaded: true, curvature: 0.25 }));
    const endpoints = [focusedId, this.selectedEdge?.from, this.selectedEdge?.to];
    const nodes = data.nodes.map((node) => (
      { ...node, hidden: focusedId !== null && !neighborhoodIds.has(node.id), selected: endpoints.includes(node.id) }));
    const centerIds = focusedId !== null ? [focusedId] : this.selectedEdge ? endpoints.slice(1) : [];
    const viewId = `${data.viewId}:${data.runId}`;
    this.isNeighborhoodView = centerIds.length > 0 && this.renderer.computeViewport(data.nodes).scale < MIN_READABLE_SCALE;
    if (this.isNeighborhoodView) {
      const positions = computeNeighborhoodLayout(centerIds, visibleEdges);
      const hasPositions = (edge) => positions.has(edge.from) && positions.has(edge.to);
      const positionedNodes = nodes.filter((node) => positions.has(node.id)).map((node) => ({ ...node, ...positions.get(node.id) }));
      this.renderer.drawGraph(`${viewId}:${[...positions.keys()]}`, positionedNodes, styledEdges.filter(hasPositions));
    } else this.renderer.drawGraph(viewId, nodes, [...bidirectedEdges, ...shiftedEdges, ...styledEdges]);
    const reviewedCount = data.edges.filter((edge) => !isPending(edge)).length;
    const hiddenCount = data.edges.length - this.listedEdges.length;
    ui.count.textContent = `${reviewedCount} of ${data.edges.length} reviewed${hiddenCount ? `, ${hiddenCount} hidden` : ""}`;
    [ui.metric.textContent, ui.metric.title] = SORT_ORDER_HEADINGS[order];
    [ui.toleranceField.hidden, ui.thresholdField.hidden] = [!isGuided, isGuided];
    ui.thresholdValue.textContent = threshold.toFixed(2);
    Object.assign(ui.rejectBelow, { hidden: !this.weakEdges.length, textContent: `Reject ${this.weakEdges.length} below` });
    ui.rejectBelow.title = "Rejects the unreviewed edges under this weight. Undo brings them all back.";
    ui.showAll.hidden = focusedId === null && !this.isNeighborhoodView;
    ui.autoLayout.disabled = this.isNeighborhoodView;
    const isSaving = this.outbox.events.length > 0;
    ui.undo.disabled = !data.canUndo && !isSaving;
    ui.redo.disabled = !data.canRedo && !isSaving;
    ui.saveStatus.textContent = isSaving ? "Saving…" : this.outbox.hasSent ? "Saved" : "";
    clearTimeout(this.savingTimer);
    if (isSaving) this.savingTimer = setTimeout(() => {
      ui.saveStatus.textContent = "Kept in this browser until the server answers";
    }, 4000);
    this.renderList();
    this.renderDetails();
  }

  renderList() {
    const rows = this.listedEdges.map((edge) => {
      const id = getEdgeId(edge), needsAttention = edge.isOverridden || edge.isDisputed || edge.hasConflict;
      const symbol = edge.withinCluster?.isSuspect ? "⚠" : needsAttention ? "!" : edge.looksConfounded ? STATUS_RULES.suspected.symbol
        : edge.isNew ? "★" : STATUS_RULES[edge.status].symbol;
      const text = edge.sentences ? getSentence(edge)
        : `${this.labelById.get(edge.from)} ${edge.orientedBy ? "→" : edge.hasLatentConfounder ? "↔" : "–"} ${this.labelById.get(edge.to)}`;
      const metric = this.ui.metric.textContent.toLowerCase();
      const value = edge[metric]?.toFixed(2) ?? (metric === "weight" ? "n/a" : ""), content = [symbol, text, value];
      let row = this.rowById.get(id);
      if (row?.content !== JSON.stringify(content)) {
        row = createElement("div", { id: `edge-${id}`, role: "option", className: edge.status, content: JSON.stringify(content),
          ariaLabel: `${text}, ${metric} ${value}, ${edge.status}`, onclick: () => this.selectEdge(id) },
        ...content.map((cell) => createElement("span", {}, cell)));
        this.rowById.set(id, row);
      }
      row.ariaSelected = id === this.selectedId;
      return row;
    });
    const list = this.ui.list, expectedRows = new Set(rows);
    for (const row of [...list.children]) if (!expectedRows.has(row)) row.remove();
    rows.forEach((row, index) => list.children[index] === row || list.insertBefore(row, list.children[index] ?? null));
    list.setAttribute("aria-activedescendant", this.selectedId ? `edge-${this.selectedId}` : "");
  }

  renderDetails() {
    const { ui, selectedEdge: edge } = this;
    ui.verdicts.style.visibility = edge ? "visible" : "hidden";
    ui.reverse.disabled = ui.linked.disabled = !!edge?.isLagged;
    ui.reason.disabled = !edge;
    if (!edge) ui.reason.value = this.reasonInputKey = "";
    if (!edge && ui.order.value !== "weight" && this.data.failureReason) {
      [ui.claim.textContent, ui.evidence.textContent] = [this.data.failureReason, ""];
      return;
    }
    if (!edge && this.data.order === "guided" && ui.order.value === "guided" && this.focusedId === null && !this.guidedQueue.length) {
      ui.claim.textContent = "You can stop here.";
      ui.evidence.textContent = "No unreviewed edge, taken singly, moves the answer by more than "
        + `${+(100 * ui.tolerance.value).toFixed(1)}% of the outcome's range. Several together still might.`;
      return;
    }
    if (!edge) {
      ui.claim.textContent = this.data.edges.length ? "Click an edge, or a line in the list, to judge it." : "Draw the first edge.";
      ui.evidence.textContent = "To add an edge, choose “Draw an edge” or hold Shift, and drag from the cause to its effect. "
        + "Double-click a variable to see only its neighbours. In the list, ↑ and ↓ move and single keys give the verdict.";
      return;
    }
    const [from, to] = [this.labelById.get(edge.from), this.labelById.get(edge.to)];
    ui.claim.replaceChildren(...formatClaim(edge, from, to));
    ui.evidence.textContent = formatEvidence(edge, from, to);
    ui.latentConfounder.classList.toggle("recommended", edge.status === "suspected" || !!edge.looksConfounded);
    const isClaim = edge.isLagged || (edge.orientedBy && !edge.mayBeConfounder && !edge.looksConfounded);
    ui.keep.firstChild.textContent = isClaim ? "Keep" : `${from} is the cause`;
    ui.reverse.firstChild.textContent = isClaim ? "Reverse" : `${to} is the cause`;
    const inputKey = JSON.stringify([this.selectedId, edge.reason]);
    if (inputKey !== this.reasonInputKey) ui.reason.value = edge.reason;
    this.reasonInputKey = inputKey;
  }

  bindEventHandlers() {
    const { ui, renderer } = this;
    const clickHandlers = {
      keep: () => this.submitSelectedVerdict("causes"),
      reverse: () => this.submitSelectedVerdict("causes", true),
      reject: () => this.submitSelectedVerdict("no link"),
      linked: () => this.submitSelectedVerdict("linked"),
      unsure: () => this.submitSelectedVerdict(["suggested", "suspected", "passed"].includes(this.selectedEdge?.status) ? "passed" : "unsure"),
      latentConfounder: () => this.submitSelectedVerdict(
        this.selectedEdge?.orientedBy === "reviewer" && !this.selectedEdge.hasLatentConfounder ? "causes and hidden" : "hidden"),
      undo: () => this.sendEvent({ kind: "undo" }),
      redo: () => this.sendEvent({ kind: "redo" }),
      autoLayout: () => this.sendEvent({ kind: "tidy" }),
      rejectBelow: () => this.submitVerdicts(this.weakEdges.map(({ id, from, to }) => (
        { id, from, to, statement: "no link", reason: `Weight under ${ui.thresholdValue.textContent}` }))),
      draw: () => { ui.draw.ariaPressed = ui.draw.ariaPressed !== "true"; },
      showAll: () => this.focusNode(null),
      fit: () => renderer.fit(),
      zoomIn: () => renderer.zoom(1.3),
      zoomOut: () => renderer.zoom(1 / 1.3),
    };
    for (const [id, handler] of Object.entries(clickHandlers)) ui[id].onclick = handler;
    ui.threshold.oninput = () => {
      writeSessionValue(`threshold:${this.data.viewId}`, ui.threshold.value);
      this.render();
    };
    ui.reviewer.onchange = () => this.sendSelection();
    ui.order.onchange = () => {
      this.isAdvancePending = ui.order.value === "guided";
      this.selectEdge(null);
      if (this.isAdvancePending) ui.list.focus({ preventScroll: true });
    };
    ui.tolerance.onchange = () => this.selectEdge(this.guidedQueue.length ? getEdgeId(this.guidedQueue[0]) : null);
    ui.reason.onblur = (event) => ui.verdicts.contains(event.relatedTarget) || this.saveReason();
    ui.search.oninput = (event) => {
      if (!ui.search.value) this.focusNode(null);
      else if (event.inputType !== "insertText" && !event.inputType?.startsWith("delete")) this.searchNodes();
    };
    this.root.onkeyup = this.root.onkeypress = (event) => event.stopPropagation();
    this.root.onkeydown = (event) => {
      event.stopPropagation(); // Streamlit has single-key shortcuts of its own
      if (this.handleKeyDown(event)) event.preventDefault();
    };
    renderer.network.on("click", ({ nodes, pointer }) => {
      if (nodes.length && this.isNeighborhoodView) return; // a new layout would interrupt a double-click
      this.selectEdge(nodes.length ? null : renderer.network.getEdgeAt(pointer.DOM)?.split("@")[0] || null);
      ui.list.focus({ preventScroll: true });
    });
    renderer.network.on("doubleClick", ({ nodes }) => this.focusNode(nodes[0] ?? null));
    renderer.network.on("dragEnd", ({ nodes: [node] }) => node === undefined || this.moveNode(node, 0, 0));
    renderer.enableEdgeDrawing((event) => event.shiftKey || ui.draw.ariaPressed === "true", (from, to) => {
      this.selectEdge(null);
      if (this.data.hasPaths) return this.sendEvent({ kind: "choose path", from, to });
      this.selectedId = getEdgeId({ from, to });
      this.submitVerdicts([{ from, to, statement: "causes", reason: this.selectedEdge?.reason ?? "" }]);
      ui.list.focus({ preventScroll: true });
    });
  }

  moveNode(node, dx, dy) {
    if (this.isNeighborhoodView) return;
    const { x, y } = this.renderer.network.getPosition(node), position = { x: x + dx, y: y + dy };
    Object.assign(this.data.nodes.find((candidate) => candidate.id === node), position);
    this.sendEvent({ kind: "move", node, ...position });
  }

  searchNodes() {
    const inputText = this.ui.search.value.trim().toLowerCase();
    const findNode = (predicate) => this.data.nodes.find((node) => predicate(node.label.toLowerCase()));
    const matchingNode = findNode((label) => label === inputText) ?? findNode((label) => label.includes(inputText));
    if (matchingNode) this.focusNode(matchingNode.id);
    Object.assign(this.ui.error, { textContent: "No variable has that in its name.", hidden: !!matchingNode });
  }

  // Returns whether `event` was handled.
  handleKeyDown(event) {
    const { ui } = this, key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
    if (event.target === ui.order) return false;
    if (event.target.tagName === "INPUT") {
      if (key !== "Enter" && key !== "Escape") return false;
      if (key === "Enter" && event.target === ui.search && ui.search.value) this.searchNodes();
      ui.list.focus({ preventScroll: true });
    } else if (event.ctrlKey || event.metaKey) {
      if (key !== "z" && key !== "y") return false;
      ui[key === "y" || event.shiftKey ? "redo" : "undo"].click();
    } else if (event.altKey) return false;
    else if (direction && event.shiftKey && this.focusedId !== null) this.moveNode(this.focusedId, 24 * direction[0], 24 * direction[1]);
    else if (direction?.[1]) this.moveSelection(direction[1]);
    else if (key in BUTTON_ID_BY_KEY) ui[BUTTON_ID_BY_KEY[key]].click();
    else if (key === "/") ui.search.select();
    else if (key === "w") ui.reason.focus();
    else if (key === "Escape") this.selectedId ? this.selectEdge(null) : this.focusNode(null);
    else return false;
    return true;
  }
}

// The statement that gives `edge` its current status.
function getStatement(edge) {
  const status = edge.status === "added" ? "confirmed" : edge.status;
  const matchesEdge = (rule) => rule.status === status && (!rule.has_edge
    || (rule.is_directed === (edge.orientedBy === "reviewer") && rule.has_latent_confounder === !!edge.hasLatentConfounder));
  return Object.keys(STATEMENT_RULES).find((statement) => matchesEdge(STATEMENT_RULES[statement]));
}

function getEdgeStyle(edge) {
  if (edge.mayBeConfounder) return edge.orientedBy ? "cause_or_hidden" : "unsettled_or_hidden";
  return isDirect(edge) && !edge.orientedBy ? "unsettled" : STATUS_RULES[edge.status].style;
}

export default (component) => mountView(component, (root) => new ReviewEditor(root));
