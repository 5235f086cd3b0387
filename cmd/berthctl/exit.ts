export const EXIT = { fine: 0, findings: 1, badInput: 2, unanswered: 3, interrupted: 130 } as const;
