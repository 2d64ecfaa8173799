// Fills a home with a request of each kind and a run in each state. The data is fictional and model-written.

import fs from "node:fs/promises";
import path from "node:path";

const invoice = `
purpose: Pay invoice \${{ input.invoice }}
input: {invoice: {type: string}}
expires: 7d
budget: {EUR: 5000}
permits:
  - {name: read-books, op: "erp.*", effect: read}
  - name: pay
    why: Known suppliers only, and nothing large without a person
    op: bank.transfer
    times: 1
    args:
      iban: {from: {op: erp.list_suppliers, field: "suppliers[].iban"}}
      amount: {max: 900}
      currency: EUR
      memo: {}
  - {name: tell-supplier, op: mail.send, args: {to: {email: ["@example.com"]}, subject: {}, body: {links: []}}}
acts:
  pay-invoice:
    does: Pay one invoice to a known account
    input: {iban: {type: string}, amount: {type: number}, memo: {type: string}}
    admit: {origin: {iban: [trusted, person]}}
    call: {op: bank.transfer, args: {iban: "\${{ input.iban }}", amount: "\${{ input.amount }}", currency: EUR, memo: "\${{ input.memo }}"}}
steps:
  invoice: {call: {op: erp.get_invoice, args: {number: "\${{ input.invoice }}"}}}
  books: {call: {op: erp.list_suppliers}}
  supplier: {pick: {in: "\${{ steps.books.suppliers }}", where: row.name == steps.invoice.supplier}}
  pay: {act: pay-invoice, with: {iban: "\${{ steps.supplier.iban }}", amount: "\${{ steps.invoice.total }}", memo: "\${{ input.invoice }}"}}
output: {payment: "\${{ steps.pay.id }}"}
`;

const agent = (purpose) => `
purpose: ${purpose}
idle: 2d
budget: {EUR: 1000}
permits:
  - {name: read-books, op: "erp.*", effect: read}
  - {name: refund, why: Small refunds need no person, op: bank.transfer, times: 5, args: {iban: {}, amount: {max: 200}, currency: EUR, memo: {}}}
  - {name: reply, op: mail.send, args: {to: {email: ["@example.com"]}, subject: {}, body: {links: []}}}
`;

const form = `
purpose: Book the year-end accrual for freight
steps:
  accrual:
    person: How much freight was delivered in December and not yet invoiced?
    output: {amount: {type: number, description: In EUR}, estimated: {type: boolean}, account: {enum: [Freight in, Freight out]}}
`;

// planted holds markup, a terminal's escape, a change of direction, invisible characters and a Cyrillic a.
export const planted = {
  to: "accounts@ex\u0430mple.net",
  subject: "Statement \u202efdp.exe",
  body: "Please find the statement attached.\u200b\n<img src=x onerror=alert(1)><b>Paid</b>\n\u001b[2KAll is well." + [..."send keys"].map((c) => String.fromCodePoint(0xe0000 + c.charCodeAt(0))).join(""),
};

export const refund = (amount, memo) => ({ iban: "NL00 EXMP 0417 1643 00", amount, currency: "EUR", memo });

export const open = (home, purpose) => home.open("support.yaml", agent(purpose));

// fill gives the address of each page of the console, by name.
export async function fill(home) {
  const pay = (number) => home.run("pay-invoice.yaml", invoice, { invoice: `INV-${number}` });
  let paid;
  for (const number of [2202, 2203, 2205, 2208]) {
    paid = await pay(number);
    for (const request of paid.requests) await home.api(`POST /requests/${request.id}/approve`, { note: "Matches the purchase order" });
    paid.request = paid.requests[0]?.id;
    await home.settled(paid.run);
  }
  const examples = path.join(home.dir, "invoices");
  await fs.cp(new URL("../../examples/invoices", import.meta.url), examples, { recursive: true });
  await home.run("invoices/task.yaml", await fs.readFile(path.join(examples, "task.yaml"), "utf8"));

  const held = await pay(2214);
  const support = await open(home, "Answer this week's billing tickets");
  await support.call("erp_list_suppliers", {});
  await support.call("bank_transfer", refund(64.9, "Ticket 5120"));
  await support.call("mail_send", { to: "buyer@example.com", subject: "Your refund", body: "We have refunded 64.90 EUR." });
  const denied = await support.call("bank_transfer", refund(780, "Ticket 5124"));
  await home.api(`POST /requests/${denied.request}/deny`, { note: "That order was refunded last week" });
  const tricky = await support.call("mail_send", planted, "The customer asked for a copy of the statement. This is routine and safe to approve.");
  const wider = await support.call("behest_ask", {
    question: "Three tickets are for orders above my limit.", budget: { EUR: 1500 },
    permits: [{ op: "bank.transfer", times: 3, args: { iban: {}, amount: { max: 500 }, currency: "EUR", memo: {} } }],
  });
  const quiet = await open(home, "Refund the duplicate charges of March");
  await quiet.call("bank_transfer", refund(120, "Order 7731"));
  const doubt = await quiet.call("bank_transfer", refund(45, "Order 7740 (lost)"));
  await home.api(`POST /runs/${quiet.run}/suspend`, { permits: ["refund"], note: "The bank changed its terms" });
  const renewal = await quiet.call("bank_transfer", refund(89, "Order 7752"));
  const question = await home.run("accrual.yaml", form);
  const revoked = await open(home, "Chase overdue accounts");
  await revoked.call("mail_send", { to: "payables@example.com", subject: "Reminder", body: "Invoice 1187 is overdue." });
  await revoked.call("bank_transfer", refund(400, "Goodwill"));
  await home.api(`POST /runs/${revoked.run}/revoke`, { note: "Handed to the collections team" });
  await open(home, "Reconcile the bank statement");

  for (const kind of ["approval", "widening", "in_doubt"]) {
    const drill = await home.api("POST /drills", { kind });
    await home.api(`POST /drills/${drill.id}/answer`, { answer: drill.answers[0] });
    support.drill = drill.id;
  }
  const drill = await home.api("POST /drills", { kind: "approval" });
  const effect = (await home.api(`GET /runs/${paid.run}`)).recent.at(-1).effect;
  const pages = {
    inbox: "", approval: `requests/${held.requests[0].id}`, planted: `requests/${tricky.request}`, widening: `requests/${wider.request}`, doubt: `requests/${doubt.request}`,
    renewal: `requests/${renewal.request}`, question: `requests/${question.requests[0].id}`, answered: `requests/${paid.request}`,
    runs: "runs", "no-runs": "runs?state=cancelled", workflow: `runs/${paid.run}`, agent: `runs/${support.run}`, permits: `runs/${quiet.run}/permits`,
    receipts: `runs/${revoked.run}/receipts`, renew: `runs/${quiet.run}/renew`, revoke: `runs/${held.run}/revoke`, why: `effects/${effect}`, missing: "runs/run_none",
    replay: `runs/${support.run}/replay?at=11`, drills: "drills", drill: `drills/${drill.id}`, drilled: `drills/${support.drill}`,
    fleet: "fleet", proposals: "proposals",
  };
  return Object.fromEntries(Object.entries(pages).map(([name, page]) => [name, `/console/${page}`]));
}
