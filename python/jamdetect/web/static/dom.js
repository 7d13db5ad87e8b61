// Creation and updating of elements. Strings always become text nodes, never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const HANDLER_NAMES = ["onclick", "onchange", "onpointermove", "onsubmit"];

/** `html.p({class: "note"}, "text", child)` returns an element. The attributes are optional. */
export const html = createFactories((tag) => document.createElement(tag));
export const svg = createFactories((tag) => document.createElementNS(SVG_NAMESPACE, tag));

function createFactories(createElement) {
  const getFactory = (_, tag) => (...children) => {
    const element = createElement(tag);
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    for (const [name, value] of Object.entries(attributes)) setAttribute(element, name, value);
    element.append(...flattenChildren(children));
    return element;
  };
  return new Proxy({}, { get: getFactory });
}

function flattenChildren(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

function setAttribute(element, name, value) {
  if (value === undefined || value === null || value === false) return;
  if (HANDLER_NAMES.includes(name)) element[name] = value;
  // The content security policy forbids the attribute, and allows the property.
  else if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value === true ? "" : value);
}

/** Gives `parent` these children, and reuses its nodes so that focus, input and clicks survive. */
export function updateChildren(parent, ...children) {
  const targets = flattenChildren(children).map((child) =>
    child instanceof Node ? child : new Text(child),
  );
  while (parent.childNodes.length > targets.length) parent.lastChild.remove();
  targets.forEach((target, index) => {
    const node = parent.childNodes[index];
    if (!node) parent.append(target);
    else if (node.nodeName !== target.nodeName) node.replaceWith(target);
    else if (node instanceof Element) updateElement(node, target);
    else if (node.data !== target.data) node.data = target.data;
  });
}

function updateElement(element, target) {
  if (element instanceof HTMLCanvasElement) return; // Setting its size would erase it.
  for (const name of element.getAttributeNames()) {
    if (!target.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of target.attributes) {
    if (element.getAttribute(name) !== value) setAttribute(element, name, value);
  }
  for (const name of HANDLER_NAMES) element[name] = target[name];
  updateChildren(element, [...target.childNodes]);
}

export function formatPercent(fraction) {
  return `${(100 * fraction).toFixed(2)}%`;
}
