// The text that the review editor shows for an edge.

const LEGEND_LABELS = Object.fromEntries(["unreviewed", "confirmed", "added", "unsettled", "hidden"]
  .map((style) => [style, EDGE_STYLES[style].label]));
const STATUS_PREFIXES = { unreviewed: "Is this right", confirmed: "Confirmed", added: "Added", unsure: "Unsure", rejected: "Rejected" };
const isDirect = (edge) => STATUS_RULES[edge.status].is_direct;
const isPending = (edge) => STATUS_RULES[edge.status].is_pending;
const ORIENTATION_SOURCE_MESSAGES = {
  data: "The direction comes from the data.",
  knowledge: "The direction comes from what you said you know.",
  "other edges": "The direction follows from other verdicts.",
  file: "The direction comes from the imported file.",
  time: "The earlier one can only be the cause.",
  reviewer: "",
};

// A relational dependency has `sentences`, keyed by the id of the cause or by "undirected".
function getSentence(edge) {
  return edge.sentences[edge.orientedBy ? edge.from : "undirected"];
}

function formatClaim(edge, from, to) {
  if (edge.sentences) {
    const prefix = edge.isDisputed ? "Reviewers disagree, and your next verdict settles it" : STATUS_PREFIXES[edge.status];
    return [`${prefix}: `, createElement("b", {}, getSentence(edge)), edge.status === "unreviewed" ? "?" : "."];
  }
  const [source, target] = [from, to].map((name) => createElement("b", {}, name));
  if (edge.status === "rejected") return ["Rejected: no direct link between ", source, " and ", target, "."];
  if (edge.isDisputed) return ["Reviewers disagree on ", source, " and ", target, ". Your next verdict settles it."];
  if (edge.status === "suggested") return ["Is a direct link between ", source, " and ", target, " missing?"];
  if (edge.status === "passed") return ["Unsure about a link between ", source, " and ", target, ", so it is not added."];
  if (edge.status === "hidden") return ["A hidden common cause ties ", source, " and ", target, "; neither causes the other."];
  if (edge.status === "suspected" || edge.looksConfounded) return ["Does something unmeasured cause both ", source, " and ", target, "?"];
  if (edge.mayBeConfounder) {
    return edge.orientedBy ? [source, " causes ", target, ", or something unmeasured causes both. Which?"]
      : ["One of ", source, " and ", target, " causes the other, or something unmeasured causes both. Which?"];
  }
  if (edge.hasLatentConfounder) return [source, " causes ", target, ", and they also share a hidden cause."];
  const prefix = { unreviewed: "", confirmed: "Confirmed: ", added: "Added: ", unsure: "Unsure: " }[edge.status];
  const isAccepted = edge.status === "confirmed" || edge.status === "added";
  if (!edge.orientedBy) return [prefix, source, " and ", target,
    isAccepted ? " are linked, direction unknown." : " are linked. Which is the cause?"];
  return isAccepted ? [prefix, source, " causes ", target, "."] : [prefix, "Does ", source, " directly cause ", target, "?"];
}

function formatEvidence(edge, from, to) {
  if (edge.rowCount === undefined) return edge.diagnostic ?? "";
  const formatPercent = (value) => `${Math.round(100 * value)}%`;
  const strength = edge.weight < 0.05 ? "Hardly any" : edge.weight < 0.2 ? "A weak" : edge.weight < 0.45 ? "A moderate" : "A strong";
  const trend = edge.weight < 0.05 ? "" : { 1: ": they rise together", "-1": ": when one rises, the other falls" }[edge.sign] ?? "";
  const rowCount = edge.rowCount.toLocaleString("en");
  const direction = edge.stability > 0 && edge.orientedBy ? `, ${formatPercent(edge.directionFraction)} of those this way round` : "";
  return [
    edge.diagnostic,
    !edge.withinCluster ? "" : !edge.withinCluster.isSuspect ? `Within groups it ${edge.withinCluster.status}.`
      : `Within groups it ${edge.withinCluster.status} `
        + `(correlation ${edge.withinCluster.correlations.map((r) => r.toFixed(2)).join(" pooled, ")} within): a hidden cause?`,
    edge.status === "suspected" || edge.looksConfounded
      ? "Suggested: hidden cause. What moves either one does not move the other, as it would if one caused the other." : "",
    edge.mayHaveConfounder ? "Something unmeasured may cause both as well." : "",
    edge.isNew ? "New in this run." : "",
    edge.isOverridden ? "This arrow gave way to a verdict on another edge; please look at it again." : "",
    edge.weight === null ? "These rows cannot measure this link." : `${strength} relation in ${rowCount} rows${trend}.`,
    edge.isOverridden || edge.hasConflict || edge.looksConfounded || edge.mayBeConfounder || !isDirect(edge) ? ""
      : edge.orientedBy ? ORIENTATION_SOURCE_MESSAGES[edge.orientedBy]
        : `The data cannot settle the direction${edge.isLeaning ? `, but lean towards ${from} causing ${to}` : ""}.`,
    edge.isConstrained ? "Fixed by reviewer or by prior knowledge when learning." : "",
    edge.stability == null ? "" : `Found in ${formatPercent(edge.stability)} of resamples${direction}.`,
    edge.coefficient == null ? "" : `NOTEARS coefficient: ${edge.coefficient.toFixed(2)}.`,
  ].filter(Boolean).join(" ");
}

// Sort order -> [column heading, tooltip].
const SORT_ORDER_HEADINGS = {
  weight: ["Weight", "How closely the two go together, allowing for the other causes: from 0 to 1"],
  doubt: ["Doubt", "The chance that this edge is not there, or points the other way"],
  impact: ["Impact", "How far removing, reversing or adding it could move the answer, as a share of the outcome's range"],
  guided: ["Impact", "Doubtful edges that matter come first"],
};
