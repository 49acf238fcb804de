// Below MIN_READABLE_SCALE, the review editor draws only the neighborhood of the selected edge or the focused node.

const MIN_READABLE_SCALE = 0.4, MAX_NODES_PER_ROW = 5;

// Returns positions by node id: `centerIds` in consecutive layers, with their parents above and their children below.
function computeNeighborhoodLayout(centerIds, edges) {
  const layerById = new Map(centerIds.map((id, index) => [id, index + 1]));
  for (const { from, to } of edges) {
    if (centerIds.includes(to) && !layerById.has(from)) layerById.set(from, layerById.get(to) - 1);
    if (centerIds.includes(from) && !layerById.has(to)) layerById.set(to, layerById.get(from) + 1);
  }
  const positions = new Map();
  let y = 0;
  for (let layer = 0; layer <= centerIds.length + 1; layer++) {
    const ids = [...layerById.keys()].filter((id) => layerById.get(id) === layer);
    const rows = [];
    while (ids.length) rows.push(ids.splice(0, MAX_NODES_PER_ROW));
    // Each of `centerIds` is first in its layer, so they are at x = 0 in adjacent rows.
    for (const row of layer < 2 ? rows.reverse() : rows) {
      row.forEach((id, index) => positions.set(id, { x: 140 * Math.ceil(index / 2) * (-1) ** index, y }));
      y += 100;
    }
  }
  return positions;
}
