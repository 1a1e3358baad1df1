// The records' reasons, in an operator's words: a name, and what it means.

export const REASONS = {
  fault: ["Fault", "It passed while the line had a fault."],
  partial: ["Cut off", "It was never wholly in view."],
  touching: ["Touching", "Parts lay against each other."],
  unknown: ["Unknown", "It is like no taught kind."],
  size: ["Wrong size", "Its size is out of tolerance."],
  defect: ["Defect", "The inspection found a defect."],
  unrouted: ["No bin", "No gate takes its kind."],
  too_close: ["Too close", "Its gate would have swept a neighbour too."],
  too_late: ["Too late", "It reached its gate before the gate could open."],
  travel_unsure: ["Place unsure", "The belt's travel was not measured all the way to its gate."],
};

/** Their pictures may not show one whole part. */
export const UNTEACHABLE = ["fault", "partial", "touching"];
