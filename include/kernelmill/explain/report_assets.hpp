// The fixed parts of the page: its style, and the script that draws tiles and graphs when they are opened. The script
// only ever sets text, never markup.
#pragma once

#include <string_view>

namespace kernelmill::detail {

inline constexpr std::string_view report_opening = R"html(<!DOCTYPE html>
<html lang=en>
<meta charset=utf-8>
<meta http-equiv=Content-Security-Policy
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<meta name=viewport content="width=device-width">
<title>kernelmill report</title>
<style>
body { font: 14px/1.4 sans-serif; margin: 1.5em 2em; color: #1c2128; background: #fff }
h2 { border-bottom: 1px solid #ccc } h4 { font-weight: normal; margin-bottom: .3em } small { color: #667 }
table { border-collapse: collapse } th { text-align: left; white-space: nowrap; vertical-align: top }
summary { cursor: pointer } data { display: none } canvas { margin: 0 1em 1em 0; vertical-align: top }
.summary th { padding-right: 1.5em } .summary td { white-space: pre-wrap }
.scroll { max-height: 36em; overflow: auto; border: 1px solid #ccc }
.strips { width: 100%; margin-bottom: 1em } .strips th { width: 4.5em } .strips td { padding-bottom: 5px }
.timeline { font: 12px monospace; width: 100%; white-space: nowrap }
.timeline th { position: sticky; top: 0; background: #eee; z-index: 1 } .timeline td, .timeline th { padding: 0 .6em }
.timeline td:first-child { text-align: right } .timeline td:nth-child(2) { width: 40%; min-width: 20em }
.timeline tr:hover { background: #f0f3f7 }
.track { position: relative; height: 10px } .track i { position: absolute; height: 100%; min-width: 1px }
.legend span { margin-right: 1.2em } .legend i { display: inline-block; width: .8em; height: .8em; margin-right: .3em }
.matrix { background: #0072b2 } .vector { background: #009e73 } .scalar { background: #999 }
.lds_read { background: #e69f00 } .lds_write { background: #d55e00 } .memory { background: #cc79a7 }
.wait { background: #56b4e9 } .nop { background: #d9cb00 } .barrier { background: #000 }
.stall { background: repeating-linear-gradient(135deg, #c00 0 1px, #fff 1px 3px) }
.stages td, .stages th { border: 1px solid #fff; padding: .15em .8em } .stages td { color: #fff; text-align: center }
.banks { font: 10px monospace } .banks td, .banks th { border: 1px solid #ddd; min-width: 1.5em; text-align: center }
.used { background: #dcebf7 } .conflict { background: #f6b3b3 }
svg text { font: 11px monospace } svg rect { fill: #f0f3f7; stroke: #889 } svg .coordinate rect { fill: #fdf3dc; rx: 8px }
svg path { fill: none; stroke: #bbc } svg path.use { display: none; stroke-dasharray: 4 2 }
svg path.lit { display: inline; stroke: #c00 } svg .lit rect { stroke: #c00; stroke-width: 2 }
</style>
<h1>kernelmill report</h1>
<p>Cycles come from a model of one compute unit. They were not measured on a GPU.</p>
)html";

inline constexpr std::string_view report_closing = R"html(<script>
'use strict';
function add(parent, tag, attributes = {}, text = '') {
  const space = tag === 'svg' ? 'http://www.w3.org/2000/svg' : parent.namespaceURI;
  const made = parent.appendChild(document.createElementNS(space, tag));
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  made.textContent = text;
  return made;
}

// A digit is [size, axis, stride]. An element's position is the sum of its work-item's and its value's.
function positions(digits) {
  return digits.reduce((known, [size, axis, stride]) => Array.from({length: size}, (_, step) =>
    known.map(at => ({...at, [axis]: (at[axis] || 0) + step * stride}))).flat(), [{}]);
}

function drawTile(box) {
  const names = [...box.querySelectorAll('data')].map(name => name.textContent);
  const lanes = positions(JSON.parse(box.dataset.lanes)), values = positions(JSON.parse(box.dataset.values));
  const extent = axis => 1 + (lanes.at(-1)[axis] || 0) + (values.at(-1)[axis] || 0);
  const axes = names.map((_, axis) => axis).filter(axis => extent(axis) > 1).sort((a, b) => extent(b) - extent(a));
  const [across, down, ...others] = axes, width = extent(across), height = extent(down), holders = new Map();
  lanes.forEach((lane, item) => values.forEach((value, index) => {
    const at = axis => (lane[axis] || 0) + (value[axis] || 0), key = at(down) * width + at(across);
    if (!holders.has(key) && others.every(axis => at(axis) === 0)) holders.set(key, {item, index});
  }));
  const waveSize = +box.dataset.wave, zoomed = 32, cell = 18, scale = Math.min(cell, 512 / width);
  const colour = item => `hsl(${210 + Math.floor(item / waveSize) * 137} 60% ${88 - item % waveSize / waveSize * 38}%)`;
  const shape = axes.map((axis, place) => `${extent(axis)} along "${names[axis]}" ${['across', 'down'][place] || 'at 0'}`);
  add(box, 'p', {}, `${shape.join(', ') || 'One element'}. Each wave has a hue. A number is the lane of the first ` +
      'work-item that holds the element; click on the left to move the window on the right.');
  const pointed = add(box, 'p', {}, 'Point at an element.');
  const whole = add(box, 'canvas', {width: Math.ceil(width * scale), height: Math.max(height * scale, cell)});
  const part = add(box, 'canvas', {width: Math.min(width, zoomed) * cell, height: Math.min(height, zoomed) * cell});
  const paint = (canvas, left, top, columns, rows, numbered) => {
    const pen = canvas.getContext('2d'), wide = canvas.width / columns, high = canvas.height / rows;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.textAlign = 'center';
    for (const [key, {item}] of holders) {
      const x = key % width - left, y = Math.floor(key / width) - top;
      if (x < 0 || y < 0 || x >= columns || y >= rows) continue;
      pen.fillStyle = colour(item);
      pen.fillRect(x * wide, y * high, wide - numbered, high - numbered);
      pen.fillStyle = '#000';
      if (numbered) pen.fillText(item % waveSize, (x + 0.5) * wide, (y + 0.7) * high);
    }
    canvas.place = event => [left + Math.floor(event.offsetX / wide), top + Math.floor(event.offsetY / high)];
    canvas.onmousemove = event => {
      const [x, y] = canvas.place(event), held = holders.get(y * width + x);
      pointed.textContent = `${x} across, ${y} down: ` + (!held ? 'in another tile' :
        `wave ${Math.floor(held.item / waveSize)}, lane ${held.item % waveSize}, value ${held.index}`);
    };
  };
  const zoom = ([x, y]) => paint(part, x - x % zoomed, y - y % zoomed, part.width / cell, part.height / cell, true);
  paint(whole, 0, 0, width, height, false);
  zoom([0, 0]);
  whole.onclick = event => zoom(whole.place(event));
}

// Reads the DOT that kernelmill writes. Quoted text is matched first, so that no name is taken for a statement.
function readGraph(dot) {
  const nodes = new Map([['kernel', {label: 'kernel'}]]), edges = [];
  const statement = /"(?:\\.|[^"\\])*"|(\w+) -> (\w+) \[(\w+)=(\w+)|(\w+) \[(?:shape=box, )?label="((?:\\.|[^"\\])*)"/gs;
  for (const [, from, to, attribute, kind, name, label] of dot.matchAll(statement)) {
    if (name) nodes.set(name, {label: label.replace(/\\(.)/gs, '$1').replaceAll('&amp;', '&'), round: name[0] === 'c'});
    if (from) edges.push({from, to, kind: attribute === 'style' ? 'use' : kind});
  }
  for (const node of nodes.values()) {
    node.shown = node.label.length > 36 ? node.label.slice(0, 35) + '\u2026' : node.label;
    Object.assign(node, {width: node.shown.length * 6.7 + 12, sources: [], links: []});
  }
  for (const edge of edges) {
    Object.assign(edge, {from: nodes.get(edge.from), to: nodes.get(edge.to)});
    if (edge.kind !== 'use') edge.to.sources.push(edge);
  }
  return {nodes: [...nodes.values()], edges};
}

// Operations go down the page, indented by nesting. A coordinate lies one column past its furthest source.
function placeNodes(nodes) {
  const row = 24, columns = [];
  let left = 0;
  nodes.filter(node => !node.round).forEach((node, place) => {
    const before = node.sources[0];
    Object.assign(node, {x: before ? before.from.x + (before.kind === 'body' ? 16 : 0) : 4, y: 4 + place * row});
    left = Math.max(left, node.x + node.width + 60);
  });
  const depth = node => node.depth ??= Math.max(-1, ...node.sources.map(edge => depth(edge.from))) + 1;
  for (const node of nodes.filter(node => node.round)) (columns[depth(node)] ??= []).push(node);
  for (const column of columns) {
    const wanted = node => node.sources.reduce((sum, edge) => sum + edge.from.y / node.sources.length, 0);
    let top = 4;
    for (const node of column.sort((a, b) => wanted(a) - wanted(b))) {
      Object.assign(node, {x: left, y: Math.max(top, wanted(node))});
      top = node.y + row;
    }
    left += Math.max(...column.map(node => node.width)) + 40;
  }
  return {width: left, height: nodes.reduce((most, node) => Math.max(most, node.y + row), 0)};
}

function drawGraph(box) {
  const source = box.querySelector('pre'), {nodes, edges} = readGraph(source.textContent);
  source.hidden = true;
  const picture = add(add(box, 'div', {class: 'scroll'}), 'svg', placeNodes(nodes));
  for (const {from, to, kind} of edges) {
    const x = from.x + from.width, middle = (x + to.x) / 2;
    const d = to.round ? `M${x} ${from.y + 9}C${middle} ${from.y + 9} ${middle} ${to.y + 9} ${to.x} ${to.y + 9}`
                       : `M${from.x + 8} ${from.y + 18}V${to.y + 9}H${to.x}`;
    const line = add(picture, 'path', {d, class: kind === 'use' ? 'use' : ''});
    add(line, 'title', {}, kind);
    from.links.push([line, to]);
    to.links.push([line, from]);
  }
  for (const node of nodes) {
    const group = add(picture, 'g', {class: node.round ? 'coordinate' : '', transform: `translate(${node.x} ${node.y})`});
    node.group = group;
    add(group, 'rect', {width: node.width, height: 18});
    add(group, 'text', {x: 6, y: 13}, node.shown);
    add(group, 'title', {}, node.label);
    const light = on => node.links.forEach(([line, other]) =>
      [line, other.group].forEach(part => part.classList.toggle('lit', on)));
    group.onmouseenter = () => light(true);
    group.onmouseleave = () => light(false);
  }
}

for (const [selector, draw] of [['.tile', drawTile], ['.graph', drawGraph]]) {
  for (const box of document.querySelectorAll(selector)) {
    if (box.open) draw(box); else box.addEventListener('toggle', () => draw(box), {once: true});
  }
}
</script>
</html>
)html";

} // namespace kernelmill::detail
