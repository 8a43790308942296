// This script shows a scenario's outcome, and steps through its actions: nodes come and go, and pods move.

const NAMED_NODES = 80; // With more nodes than this, each is only a square.
const PLAY_MILLISECONDS = 700;
const STATE_AFTER = { add: "new", autoscale: "new", cordon: "cordoned", drain: "draining", force: "draining", delete: "gone", fail: "failed", skip: "skipped" };
const STATE_WORDS = { old: "unchanged", new: "new", cordoned: "cordoned", draining: "draining", failed: "unreachable", skipped: "skipped", gone: "deleted" };

// Return each node's state and pod count after the action at this index.
function nodesAfter(replay, index) {
  const nodes = new Map(replay.nodes.map((node) => [node.name, { ...node, state: node.pods === null ? "future" : "old" }]));
  for (const action of replay.actions.slice(0, index + 1)) {
    for (const name of action.nodes) nodes.get(name).state = STATE_AFTER[action.kind];
    for (const [name, pods] of Object.entries(action.pods)) nodes.get(name).pods = pods;
  }
  return [...nodes.values()];
}

function nodeBox(node, action, arrivals, isNamed) {
  const isStop = action.isStop && action.nodes.includes(node.name) && ["drain", "skip"].includes(action.kind);
  const arrived = arrivals.get(node.name)?.length;
  const status = node.state === "gone" ? "deleted" : `${count(node.pods ?? 0, "pod")}${node.state === "old" ? "" : `, ${STATE_WORDS[node.state]}`}`;
  const marks = `${isStop ? ".stop" : ""}${action.nodes.includes(node.name) ? ".acting" : ""}`;
  const box = element(`div.node.${node.state}${marks}`, isNamed && [element("b", node.name), element("small", status, arrived && element("ins", ` +${arrived}`))]);
  return Object.assign(box, { title: printable(`${node.name}: ${status}`) });
}

function moveLines(action) {
  const words = ({ workload, source, target }) =>
    `${workload}: ${source && target ? `${source} → ${target}` : source ? `lost with ${source}` : `starts on ${target}`}`;
  const lines = [...groupBy(action.moves, words)].map(([line, moves]) => (moves.length > 1 ? `${line} (${moves.length} pods)` : line));
  return action.moreMoves ? [...lines, `${count(action.moreMoves, "move")} not listed`] : lines;
}

function frame(scenario, index) {
  const action = scenario.replay.actions[index];
  const nodes = nodesAfter(scenario.replay, index).filter((node) => node.state !== "future");
  const arrivals = groupBy(action.moves, (move) => move.target);
  const isNamed = scenario.replay.nodes.length <= NAMED_NODES;
  const byName = (one, other) => one.name.localeCompare(other.name, "en", { numeric: true });
  const zones = [...groupBy(nodes, (node) => node.zone)].sort().map(([zone, members]) =>
    element("div.zone", element("small", zone), element("div.nodes", members.sort(byName).map((node) => nodeBox(node, action, arrivals, isNamed)))),
  );
  const short = Object.entries(action.short).map(([name, pods]) => `${name} lacks ${count(pods, "pod")}`);
  const moves = moveLines(action);
  return [
    element(`div.zones${isNamed ? "" : ".squares-only"}`, zones),
    element(
      "div.happenings",
      element("p", element("b", `Step ${action.step}: ${action.summary}`)),
      action.isStop && element("p.stop-note", `The scenario goes wrong here, for ${scenario.victim}.`),
      short.length > 0 && element("div.short", bullets(short)),
      moves.length > 0 ? bullets(moves) : element("p.muted", "No pod moves."),
    ),
  ];
}

function stepper(scenario) {
  const { actions } = scenario.replay;
  const stop = actions.findIndex((action) => action.isStop);
  const slider = Object.assign(element("input"), { type: "range", min: 0, max: actions.length - 1, ariaLabel: "Action" });
  const position = Object.assign(element("span.muted"), { role: "status" });
  const stage = element("div.stage");
  let timer = null;
  const draw = (index) => {
    slider.value = index;
    fill(position, `${number(slider.valueAsNumber + 1)} of ${number(actions.length)}`);
    fill(stage, frame(scenario, slider.valueAsNumber));
  };
  const pause = () => {
    timer = clearInterval(timer);
    fill(play, "Play");
  };
  const go = (index) => {
    pause();
    draw(index);
  };
  const play = button("button", () => {
    if (timer) return pause();
    if (slider.valueAsNumber === actions.length - 1) draw(0);
    fill(play, "Pause");
    timer = setInterval(() => (slider.valueAsNumber < actions.length - 1 ? draw(slider.valueAsNumber + 1) : pause()), PLAY_MILLISECONDS);
  }, "Play");
  slider.oninput = () => go(slider.valueAsNumber);
  draw(Math.max(stop, 0));
  const controls = element(
    "div.controls",
    play,
    button("button", () => go(slider.valueAsNumber - 1), "Back"),
    button("button", () => go(slider.valueAsNumber + 1), "Next"),
    slider,
    position,
    stop >= 0 && button("button", () => go(stop), "Go to the stop"),
  );
  const legend = Object.entries(STATE_WORDS).map(([state, words]) => element("span", element(`span.node.${state}`), words));
  return element("div.stepper", controls, stage, element("small.key.squares-only", legend));
}

function buildScenario(scenario) {
  const isClean = report.findings.every((finding) => finding.verdict === "Potential");
  const tone = { Fails: "Blocking", MayFail: "Latent", Completes: isClean ? "Resolved" : "Latent" }[scenario.outcome];
  const losses = scenario.losses.map(([title, items]) =>
    element("details.note.Latent", element("summary", `${title}: ${number(items.length)}`), bullets(items.map((item) => item.join(": ")))),
  );
  document.body.classList.add("with-scenario");
  byId("scenario").hidden = false;
  fill(byId("scenario"), element(`p.outcome.${tone}`, scenario.summary), bullets(scenario.lines), stepper(scenario), losses);
}
