// Plays the episode that analysis/replay.py put into the page.

const [stage, play, scrub, speed, clock] = ["stage", "play", "scrub", "speed", "clock"].map((id) => document.getElementById(id));
const episode = JSON.parse(document.getElementById("episode").textContent);
const traces = [...document.querySelectorAll(".trace")];
const cards = [...document.querySelectorAll(".card")];
const terms = [...document.querySelectorAll(".term output")];
const peaks = terms.map((_, k) => episode.terms[k].reduce((most, x) => Math.max(most, Math.abs(x)), 1e-30));
const equationOf = terms.map((output) => output.closest(".equation"));
const reaches = equationOf.map((own) => Math.max(...peaks.filter((_, k) => equationOf[k] === own)));
const steps = episode.returns.length - 1;

// The last frame may be that of a simulation that blew up.
const samples = episode.poses?.filter((_, k) => k < steps && k % Math.ceil(steps / 200) === 0);
const view = samples && firstView(episode.shapes, samples);
const stageFrame = samples && framing(episode.shapes, samples);
const pictures = (episode.pictures ?? []).map((source) => Object.assign(new Image(), { src: source }));

let position = 0; // in steps, with a fraction
let playing = true;
let lastTime = null;

function drawMoment(canvas, step) {
  if (episode.poses) return drawScene(canvas, episode.shapes, episode.poses[step], episode.ground, stageFrame, view);
  const { pen, width, height } = penFor(canvas);
  const picture = pictures[step];
  if (!picture) return pen.fillText("This task has no picture.", 8, height / 2);
  const scale = Math.min(width / picture.width, height / picture.height);
  const size = [scale * picture.width, scale * picture.height];
  pen.drawImage(picture, (width - size[0]) / 2, (height - size[1]) / 2, ...size);
}

function drawCards() {
  const robot = episode.shapes?.filter((shape) => shape.body >= 0);
  const frame = episode.prototypes && framing(robot, episode.prototypes);
  cards.forEach((card, k) => {
    const canvas = card.querySelector("canvas");
    if (frame) drawScene(canvas, robot, episode.prototypes[k], episode.ground, frame, view);
    else drawMoment(canvas, episode.nearest[k]);
  });
}

function drawTrace(row, k, step) {
  const { pen, width, height } = penFor(row.querySelector("canvas"));
  const { values, ends: [low, high], limits } = episode.traces[k];
  const across = (time) => (width * time) / steps;
  const down = (value) => height - 3 - ((height - 6) * (value - low)) / (high - low || 1);
  const level = (value, colour) => trace(pen, [[0, down(value)], [width, down(value)]], colour, 1);
  if (low < 0 && 0 < high) level(0, "#d1d5db");
  [low, high].forEach((end, side) => limits[side] && level(end, "#fca5a5"));
  trace(pen, values.map((value, time) => [across(time), down(value)]), "#0072b2", 1);
  trace(pen, [[across(step), 0], [across(step), height]], "#d55e00", 2);
  row.querySelector("output").value = values[Math.min(step, steps - 1)];
}

// A bar runs from the middle, and is full at the most that any term of the equation reaches.
function showTerm(output, k, step) {
  const value = episode.terms[k][Math.min(step, steps - 1)];
  const [from, to] = [50, 50 + (50 * value) / reaches[k]].sort((a, b) => a - b);
  output.value = value;
  output.style.background = `linear-gradient(to right, #e9ebef ${from}%, ${value < 0 ? "#fdba74" : "#93c5fd"} 0 ${to}%, #e9ebef 0)`;
}

function show() {
  const step = Math.min(steps, Math.floor(position));
  const time = episode.timed ? `${(step * episode.period).toFixed(2)} s, ` : "";
  scrub.value = step;
  clock.textContent = `Step ${step}, ${time}return so far ${episode.returns[step].toFixed(1)}`;
  drawMoment(stage, step);
  traces.forEach((row, k) => drawTrace(row, k, step));
  terms.forEach((output, k) => showTerm(output, k, step));
  cards.forEach((card, k) => {
    const shares = episode.memberships[step];
    card.querySelector("output").value = `${Math.round(100 * shares[k])}%`;
    card.querySelector("meter").value = shares[k];
    card.classList.toggle("active", shares[k] > 0 && k === shares.indexOf(Math.max(...shares)));
  });
}

function showAll() {
  drawCards();
  show();
}

function setPlaying(value) {
  playing = value;
  play.textContent = playing ? "Pause" : "Play";
}

function seek(step) {
  setPlaying(false);
  position = Math.max(0, Math.min(steps, step));
  show();
}

function tick(time) {
  if (playing && lastTime !== null) {
    const seconds = Math.min(0.25, (time - lastTime) / 1000); // a hidden tab gets no ticks
    position = (position + (seconds * speed.value) / episode.period) % (steps + 1);
    show();
  }
  lastTime = time;
  requestAnimationFrame(tick);
}

play.onclick = () => setPlaying(!playing);
scrub.oninput = () => seek(scrub.valueAsNumber);
for (const canvas of traces.map((row) => row.querySelector("canvas"))) {
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.buttons) seek(Math.round((steps * event.offsetX) / canvas.clientWidth));
  };
}
stage.onpointermove = (event) => {
  if (!event.buttons || !view) return;
  view.yaw -= event.movementX / 150;
  view.pitch = Math.max(0, Math.min(Math.PI / 2, view.pitch + event.movementY / 150));
  showAll();
};
document.onkeydown = (event) => {
  if (event.target !== document.body) return;
  if (event.key === " ") play.click();
  else if (event.key === "ArrowLeft") seek(Math.floor(position) - 1);
  else if (event.key === "ArrowRight") seek(Math.floor(position) + 1);
  else return;
  event.preventDefault();
};
window.onresize = showAll;
Promise.all(pictures.map((picture) => new Promise((loaded) => (picture.onload = loaded)))).then(() => {
  showAll();
  requestAnimationFrame(tick);
});
