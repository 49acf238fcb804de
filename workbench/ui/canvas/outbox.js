// Events that the server has not acknowledged. They are kept in localStorage, so they survive a reload.
// Each event has a separate storage key, because tabs share the storage. The server deduplicates events by id.

class Outbox {
  constructor(viewId) {
    this.viewId = viewId;
    this.prefix = `workbench:outbox:${viewId}:`;
    this.events = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix))
      .map((key) => JSON.parse(localStorage.getItem(key))).sort((a, b) => a.sequence - b.sequence);
    this.hasSent = this.events.length > 0;
  }

  add(fields) {
    const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
    const sequence = Math.max(Date.now(), (this.events.at(-1)?.sequence ?? 0) + 1);
    const event = { ...fields, view: this.viewId, id, sequence };
    this.events.push(event);
    this.hasSent = true;
    localStorage.setItem(this.prefix + id, JSON.stringify(event));
  }

  // Removes the events with the given `ids`, and returns them.
  acknowledge(ids) {
    const acknowledged = this.events.filter((event) => ids.includes(event.id));
    this.events = this.events.filter((event) => !ids.includes(event.id));
    for (const event of acknowledged) localStorage.removeItem(this.prefix + event.id);
    return acknowledged;
  }
}
