import fc from "fast-check";

const FIXED_SEED = 7;

const written = process.env.BERTH_SEED?.trim() || String(FIXED_SEED);
if (!/^-?\d{1,15}$/.test(written)) throw new Error(`BERTH_SEED must be a whole number, not ${JSON.stringify(written)}`);

/** The seed of every property test. fast-check prints it with a failure. */
export const seed = Number(written);
fc.configureGlobal({ seed });

export { fc };
