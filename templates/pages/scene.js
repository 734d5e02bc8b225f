// Draws the shapes of runtime/recording/scenes.py on a canvas, without perspective.

const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#7c6bb1"];
const WORLD = [0, 0, 0, 1, 0, 0, 0];

const add = (a, b) => a.map((x, k) => x + b[k]);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [0, 1, 2].map((k) => a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3]);
const span = (values) => values.reduce(([a, b], x) => [Math.min(a, x), Math.max(b, x)], [Infinity, -Infinity]);
const extent = (values) => span(values)[1] - span(values)[0];

function placed(shape, poses) {
  const pose = shape.body < 0 ? WORLD : poses[shape.body];
  const axis = pose.slice(4);
  return shape.points.map((point) => {
    const twice = cross(axis, point).map((x) => 2 * x);
    return add(add(point, pose), add(twice.map((x) => x * pose[3]), cross(axis, twice)));
  });
}

// Andrew's monotone chain.
function convexHull(points) {
  const sorted = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const bendsLeft = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0]);
  const chain = (ordered) => {
    const kept = [];
    for (const point of ordered) {
      while (kept.length > 1 && !bendsLeft(kept.at(-2), kept.at(-1), point)) kept.pop();
      kept.push(point);
    }
    return kept;
  };
  return [...chain(sorted), ...chain(sorted.reverse())];
}

// A sphere around all that moves in these frames, and whether to keep the first body in its middle.
function framing(shapes, frames) {
  const around = (follows) => {
    const corners = frames.flatMap((poses) => {
      const shift = follows ? [-poses[0][0], -poses[0][1], 0] : [0, 0, 0];
      return shapes.filter((shape) => shape.body >= 0).flatMap((shape) =>
        placed(shape, poses).flatMap((point) =>
          [-1, 1].map((side) => add(point, shift).map((x) => x + side * shape.radius))));
    });
    const spans = [0, 1, 2].map((k) => span(corners.map((corner) => corner[k])));
    const reach = Math.max(1e-3, ...spans.map(([low, high]) => (high - low) / 2));
    return { follows, reach, centre: spans.map(([low, high]) => (low + high) / 2) };
  };
  const [fixed, following] = [around(false), around(true)];
  return fixed.reach > 1.6 * following.reach ? following : fixed;
}

// From the side or from above for a robot that moves in a plane, and otherwise at a slant.
// Its shapes tell, since a pendulum swings about an origin that stays in place.
function firstView(shapes, frames) {
  const points = frames.map((poses) => shapes.flatMap((shape) => placed(shape, poses)));
  const moves = (k) => points[0].some((_, n) => extent(points.map((own) => own[n][k])) > 0.02);
  if (!moves(1)) return { yaw: 0, pitch: 0 };
  return moves(2) ? { yaw: -0.5, pitch: 0.5 } : { yaw: 0, pitch: Math.PI / 2 };
}

function penFor(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio; // which also clears it
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineCap = pen.lineJoin = "round";
  return { pen, width, height };
}

function trace(pen, points, colour, width) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.strokeStyle = pen.fillStyle = colour;
  pen.lineWidth = width;
  pen.stroke();
}

function drawScene(canvas, shapes, poses, ground, frame, { yaw, pitch }) {
  const { pen, width, height } = penFor(canvas);
  const scale = (0.43 * Math.min(width, height)) / frame.reach;
  const centre = frame.follows ? add(frame.centre, [poses[0][0], poses[0][1], 0]) : frame.centre;
  const right = [Math.cos(yaw), Math.sin(yaw), 0];
  const up = [-Math.sin(yaw) * Math.sin(pitch), Math.cos(yaw) * Math.sin(pitch), Math.cos(pitch)];
  const nearer = cross(right, up);
  const project = (point) => {
    const offset = point.map((x, k) => x - centre[k]);
    return [width / 2 + scale * dot(offset, right), height / 2 - scale * dot(offset, up), dot(offset, nearer)];
  };
  if (ground) drawGround(pen, project, centre, frame.reach, pitch);
  const outlines = shapes.map((shape) => {
    const points = placed(shape, poses).map(project);
    const depth = shape.body < 0 ? -1e9 : points.reduce((sum, point) => sum + point[2], 0) / points.length;
    return { shape, points, depth: Math.round(100 * depth / frame.reach) }; // so that ties do not flicker
  });
  for (const { shape, points } of outlines.sort((a, b) => a.depth - b.depth)) {
    const outline = convexHull(points);
    const thickness = Math.max(2 * scale * shape.radius, 1);
    outline.push([outline[0][0] + 0.01, outline[0][1]]); // a line of no length would not be drawn
    if (shape.body >= 0) trace(pen, outline, "#1f2937", thickness + 2);
    trace(pen, outline, shape.body < 0 ? "#9ca3af" : COLOURS[shape.body % COLOURS.length], thickness);
    pen.fill();
  }
}

// A grid that is fixed to the floor, so that a robot in the middle of the view is seen to travel.
function drawGround(pen, project, centre, reach, pitch) {
  const step = 2 ** Math.round(Math.log2(reach / 2));
  const [x, y] = centre.map((value) => step * Math.round(value / step));
  const line = (ends, colour) => trace(pen, ends.map(project), colour, 1);
  const far = 16 * step;
  for (let k = -far; k <= far; k += step) {
    const colour = pitch ? "#d1d5db" : "#6b7280";
    line([[x - far, y + k, 0], [x + far, y + k, 0]], colour);
    line(pitch ? [[x + k, y - far, 0], [x + k, y + far, 0]] : [[x + k, y, 0], [x + k - step / 4, y, -step / 4]], colour);
  }
}
