// How the page looks, and its one script.
#pragma once

#include <string_view>

namespace hsareplay::diagnosis {

// Origins differ in words and inference in dashes too, so nothing depends on colour alone.
inline constexpr std::string_view kPageStyle = R"css(
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --rule: #d1d9e0; --box: #f6f8fa;
  --program: #0b5cad; --tool: #b35000; --runtime: #6e40c9; --bad: #c21f32; --good: #1a7f37; --mark: #fff4d6; }
@media (prefers-color-scheme: dark) {
  :root { --page: #0d1117; --ink: #e6edf3; --faint: #9198a1; --rule: #3d444d; --box: #161b22;
    --program: #6cb6ff; --tool: #ffa657; --runtime: #c9a0ff; --bad: #ff7b72; --good: #56d364; --mark: #33290f; }
}
body { margin: 2rem auto; padding: 0 1.2rem; max-width: 76rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
article + article { margin-top: 3rem; border-top: 3px solid var(--rule); }
h1 { margin-bottom: .2rem; font-size: 1.45rem; line-height: 1.3; color: var(--bad); } h1.ok { color: var(--good); }
h2 { margin-top: 2rem; font-size: 1.15rem; border-bottom: 1px solid var(--rule); }
.about, small, .legend { color: var(--faint); }
code, .node text, .bar, .brief dd, .stack, .step summary { font: 13px ui-monospace, "DejaVu Sans Mono", Menlo, Consolas, monospace; }
.program { --origin: var(--program); } .tool { --origin: var(--tool); } .runtime { --origin: var(--runtime); }
.scrolls { overflow-x: auto; }
.node rect { fill: var(--box); stroke: var(--rule); } .node text { fill: var(--ink); }
.node.cause rect { fill: var(--mark); stroke: var(--ink); stroke-width: 1.5; }
.node.repeat rect { fill: none; stroke-dasharray: 3 3; } .node.repeat text { fill: var(--faint); }
.node.cause.end rect { stroke: var(--bad); stroke-width: 2.5; }
.edge path { fill: none; stroke: var(--origin); stroke-width: 1.25; } .edge.cause path { stroke-width: 3.5; }
.edge.inferred path { stroke-dasharray: 5 3; }
.edge polygon, .edge text { fill: var(--origin); } .edge text { font-size: 12px; }
.edge .beside { text-anchor: middle; paint-order: stroke; stroke: var(--page); stroke-width: 7; stroke-linejoin: round; }
.legend span { margin-right: 1.2rem; white-space: nowrap; }
.legend i { display: inline-block; width: 2rem; margin-right: .4rem; vertical-align: middle;
  border-top: 2px solid var(--origin, var(--ink)); }
.legend .inferred { border-top-style: dashed; } .legend .cause { border-top-width: 5px; }
.waits { padding-left: 2.6rem; }
.waits li { margin: .35rem 0; padding: .25rem .6rem; border-left: 3px solid var(--origin); }
.waits li.inferred { border-left-style: dashed; } .waits li.cause { background: var(--mark); }
.waits li:target { outline: 2px solid var(--origin); } .waits b { color: var(--origin); }
.brief { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1.2rem; align-items: baseline; }
.brief dt { color: var(--faint); } .brief dd { margin: 0; } .brief dd.advice { font: inherit; }
summary { cursor: pointer; } details.more { margin-top: 1rem; }
.step { max-width: 56rem; padding: .45rem .8rem; background: var(--box); border: 1px solid var(--rule); border-radius: 6px; }
.step summary small { font: 13px system-ui, sans-serif; } .step summary span { display: block; margin-left: 1.1rem; }
.step.end { border: 2px solid var(--bad); background: var(--mark); } .step .waits { margin: .4rem 0 0; }
.arrow { margin-left: 2rem; padding: .3rem .7rem; border-left: 3px solid var(--origin); color: var(--origin); font-size: 13px; }
.arrow.inferred { border-left-style: dashed; }
.stack { margin: .3rem 0 .8rem; } .stack .python { color: var(--good); }
.timeline { display: flex; margin-top: .5rem; border: 1px solid var(--rule); }
.names { flex: none; border-right: 1px solid var(--rule); font-size: 13px; } .names div { padding: 0 .6rem; }
.names div, .lane { height: 26px; line-height: 26px; white-space: nowrap; }
.names div:nth-child(even), .lane:nth-child(even) { background: var(--box); }
.view { flex: 1; min-width: 0; overflow-x: auto; } .lane { position: relative; overflow: clip; }
.since { flex: none; width: 15rem; border-left: 2px dashed var(--bad); }
.bar { position: absolute; top: 3px; height: 20px; min-width: 2px; line-height: 20px; font-size: 12px; overflow: clip;
  background: color-mix(in srgb, var(--origin) 22%, var(--page)); box-shadow: inset 2px 0 var(--origin); text-indent: 5px; }
.bar span { position: sticky; left: 0; } .since .bar { left: 0; right: 0; text-overflow: ellipsis; }
.bar.open { --origin: var(--bad); } figure { margin: 0; } .zoom button { min-width: 2.2rem; }
.ranks a { display: inline-block; min-width: 2.2rem; margin: 0 3px 3px 0; padding: .15rem .3rem; font-size: 13px; text-align: center;
  text-decoration: none; color: var(--ink); border: 1px solid var(--state, var(--faint)); border-radius: 4px; white-space: nowrap;
  background: color-mix(in srgb, var(--state, var(--faint)) 18%, var(--page)); }
.ranks.many a { min-width: 1.6rem; margin: 0 2px 2px 0; padding: 0 1px; font-size: 10px; line-height: 16px; } .ranks.many { line-height: 0; }
.hung { --state: var(--tool); } .silent { --state: var(--program); } .died { --state: var(--runtime); }
.working, .finished { --state: var(--good); } .ranks .missing { border-style: dashed; background: none; }
.ranks .fault { background: var(--bad); border-color: var(--bad); color: var(--page); font-weight: bold; }
.groups td { padding-right: 1rem; vertical-align: baseline; } .groups td + td > a { color: var(--program); }
.process { margin: .4rem 0; padding: .45rem .8rem; border: 1px solid var(--rule); border-radius: 6px; }
.process h1 { font-size: 1.15rem; } .process h2 { font-size: 1rem; }
)css";

// It only makes the timeline wider and opens a rank's section, and holds nothing from the trace. Without it,
// the timeline fits the page.
inline constexpr std::string_view kPageScript = R"js(
for (const figure of document.querySelectorAll("figure")) {
  const view = figure.querySelector(".view"), lanes = view.firstElementChild, controls = figure.querySelector(".zoom");
  const from = Number(figure.dataset.from), length = Number(figure.dataset.length);
  let scale = 1;
  const describe = () => {
    const at = (x) => (from + length * x / lanes.offsetWidth).toFixed(6);
    controls.querySelector("output").textContent = `${at(view.scrollLeft)} s to ${at(view.scrollLeft + view.clientWidth)} s`;
  };
  // The point at x stays where it is.
  const zoom = (factor, x) => {
    const anchor = (view.scrollLeft + x) / lanes.offsetWidth;
    scale = Math.min(Math.max(scale * factor, 1), 8192);
    lanes.style.width = `${100 * scale}%`;
    view.scrollLeft = anchor * lanes.offsetWidth - x;
    describe();
  };
  for (const button of controls.querySelectorAll("button"))
    button.addEventListener("click", () => zoom(Number(button.value), view.clientWidth));
  view.addEventListener("wheel", (event) => {
    if (event.shiftKey || Math.abs(event.deltaY) <= Math.abs(event.deltaX)) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.4 : 1 / 1.4, event.clientX - view.getBoundingClientRect().left);
  }, {passive: false});
  view.addEventListener("scroll", describe);
  controls.hidden = false;
  new ResizeObserver(describe).observe(view);
  describe();
}
const openTarget = () => {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
};
addEventListener("hashchange", openTarget);
openTarget();
)js";

}  // namespace hsareplay::diagnosis
