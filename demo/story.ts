// The demo's project, and what its scripted agents do to it.
import { type Call, call } from "./scripted-model.ts";

const CART = `export function subtotal(items) {
  return items.reduce((sum, item) => sum + item.price, 0);
}

export function discount(amount, percent) {
  return amount - amount * percent;
}

export function shipping(amount) {
  return 5;
}

export function format(amount) {
  return "$" + amount;
}
`;

export const COMMITTED = { "README.md": "# Shop\n", "cart.js": CART };

export const UNCOMMITTED = {
  "README.md": "# Shop\n\nPrices are in dollars.\n",
  "cart.js": `import { FREE_SHIPPING } from "./rates.js";\n\n${CART}`,
  "rates.js": "export const FREE_SHIPPING = 50;\n",
};

export const PROMPT = "Fix the four functions in cart.js.";

const fix = (oldText: string, newText: string): Call =>
  call("edit", { path: "cart.js", edits: [{ oldText, newText }] });

export const SCRIPT: Record<string, readonly (string | readonly Call[])[]> = {
  parent: [
    [
      call("replicate", { name: "fix-subtotal", task: "Make subtotal() count quantities." }),
      call("replicate", { name: "fix-discount", task: "Make discount() take a percentage." }),
      call("replicate", { name: "fix-shipping", task: "Make shipping() use the rate in rates.js." }),
    ],
    [fix('"$" + amount', '"$" + amount.toFixed(2)')],
    "format() is fixed. Waiting for my copies.",
  ],
  "fix-subtotal": [[fix("item.price", "item.price * item.quantity")], "subtotal() now counts quantities."],
  "fix-discount": [
    [fix("amount * percent", "(amount * percent) / 100")],
    "discount() now takes a percentage.",
  ],
  "fix-shipping": [
    [call("read", { path: "rates.js" })],
    [fix("return 5;", "return amount >= FREE_SHIPPING ? 0 : 5;")],
    "shipping() is now free from FREE_SHIPPING up.",
  ],
};
