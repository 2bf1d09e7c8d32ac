// Reconciles invoices with a bank statement, to the cent, and lists those that disagree.

let invoices = read("data/ledger.csv")
  .as({ amount: decimal(2) money[USD] })
  .select(invoice, customer, billed: amount)

// An invoice may be paid in parts. Its number is somewhere in the payer's memo.
let payments = read("data/bank.csv")
  .as({ amount: decimal(2) money[USD] })
  .derive({ invoice: extract(upper(memo), "INV-[0-9]+") })
  .assert(not isNa(invoice), "a payment names no invoice")
  .groupBy(invoice, maxGroups: 10_000)
  .agg({ paid: sum(amount) })

payments
  // A full join keeps what either side lacks. An invoice that is booked twice breaks the cap.
  .join(invoices, key: invoice, kind: Full, maxFanout: 1)
  .derive({
    owed: fill(billed, 0) - fill(paid, 0),
    problem:
      if isNa(billed) then "unknown invoice"
      else if isNa(paid) then "unpaid"
      else if owed > 0 then "underpaid"
      else "overpaid",
  })
  .where(owed != 0)
  .select(invoice, customer, billed, paid, owed, problem)
  .sortBy(invoice)
