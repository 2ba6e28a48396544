// Parsing a prediction, and comparing it with the numbers that Python computed.
// The grammar is that of one number in tutor/number_parsing.py. The tests run one table of cases through both.

/**
 * @typedef {object} ParsedNumber
 * @property {number} value
 * @property {number} digitCount The number of significant digits.
 * @property {number} radius Half a unit in the last digit. One digit is too few to be a rounding: 4 is read as 4.00.
 * @property {number} coarseRadius The radius if trailing zeros are not significant.
 * @property {number} [oneDigitRadius] For a number of one digit, half a unit in that digit.
 */

const MAX_ANSWER_LENGTH = 200;
const MAX_ROUNDED_DIGIT_COUNT = 6; // a longer number was computed by a program, which does not round
const DISPLAYED_TOLERANCE = 5e-4; // the relative error of a number that is displayed to four digits
const DECIMAL = /^[+-]?(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,3}))?$/;
const DIGIT_GROUPS = /(?<![\d.,])[1-9]\d{0,2}([, .'’])\d{3}(?:\1\d{3})*(?!\d|\1)/g;
const MIXED_NUMBER = /(?<![\d./])(\d{1,9}) (\d{1,9})\/(\d{1,9})/g;

/** Convert to ASCII, and keep only the last side of an equation such as −4 × 1 = −4. @param {string} text */
function normalizeAnswer(text) {
  return text
    .replace(/[⁺⁻⁰¹²³⁴-⁹]+/g, "^$&")
    .replace(/[¼-¾⅐-⅞]/g, " $&")
    .normalize("NFKC")
    .replace(/^.*[=≈~]/s, "")
    .replace(/[−–—‐‑‒]/g, "-")
    .replace(/[⁄∕÷]/g, "/")
    .replace(/[×·⋅]/g, "*")
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(/^[ '"`$]+|[ '"`$]+$/g, "")
    .replace(/\.$/, "")
    .replace(/ ?[*x] ?10 ?(?:\^|\*\*) ?[({]?([+-]?\d+)[)}]?/g, "e$1")
    .replace(/\(([+-]?[\d.]+)\)(?= ?\/)|(?<=\/) ?\(([+-]?[\d.]+)\)/g, "$1$2")
    .replace(/^(?:np\.)?(?:array|tensor)/, "")
    .replace(/(?<=[/+-]) | (?=\/)/g, "");
}

/** @param {string} token @returns {ParsedNumber | null} */
function parseNumber(token) {
  if (token.includes("/")) {
    const terms = token.split("/").map((term) => parseNumber(term)?.value ?? NaN);
    const value = terms.length === 2 ? terms[0] / terms[1] : NaN;
    return Number.isFinite(value) ? { value, digitCount: Infinity, radius: 0, coarseRadius: 0 } : null;
  }
  const [, integer = "", decimals = "", exponent = "0"] = token.match(DECIMAL) ?? [];
  if (!integer && !decimals) return null;
  const value = Number(token);
  const digits = (integer + decimals).replace(/^0+/, "");
  const radius = value ? Number(`0.5e${Number(exponent) - decimals.length}`) : 0;
  if (digits.length < 2) {
    return { value, digitCount: 3, radius: radius / 100, coarseRadius: radius / 100, oneDigitRadius: radius };
  }
  const trimmedCount = digits.replace(/0+$/, "").length;
  const digitCount = !decimals && trimmedCount >= 2 ? trimmedCount : digits.length;
  return { value, digitCount, radius, coarseRadius: radius * 10 ** (digits.length - digitCount) };
}

/** Return every parse of `answer` as one number. 1,234 has two: 1.234 and 1234. @param {string} answer */
export function parseAnswer(answer) {
  if (answer.length > MAX_ANSWER_LENGTH) return [];
  const text = normalizeAnswer(answer);
  const ungrouped = text.replace(DIGIT_GROUPS, (groups, separator, offset) =>
    separator === "." && text[offset + groups.length] !== "," ? groups : groups.replaceAll(separator, ""),
  );
  const improperFraction = text.replace(MIXED_NUMBER, (mixed, integer, numerator, denominator) =>
    Number(numerator) < Number(denominator) ? `${integer * denominator + Number(numerator)}/${denominator}` : mixed,
  );
  const withDecimalPoints = [text, ungrouped].map((variant) => variant.replace(/(?<=\d),(?=\d)/g, "."));
  return [text, ...withDecimalPoints, improperFraction].flatMap((variant) => {
    const tokens = variant.match(/[^\s,;[\]()]+/g);
    return (tokens?.length === 1 && parseNumber(tokens[0])) || [];
  });
}

/** @param {ParsedNumber} number @param {number} exact @param {number} relativeTolerance */
function isRoundingOf(number, exact, relativeTolerance) {
  const radius = Number.isInteger(exact) ? number.radius : number.coarseRadius;
  return Math.abs(number.value - exact) <= radius + relativeTolerance * Math.abs(number.value);
}

/**
 * @param {ParsedNumber[]} parses @param {number} expected
 * @param {number[][]} ranges Rows of [digit count, low, high]: the results of operands rounded to 2, 3 or 4 digits.
 * @param {number} minDigitCount The fewest digits with which an operand of the step was predicted.
 * @returns {{ verdict: "correct" | "wrong-sign" | "imprecise" | "incorrect" | "unparsable", digitCount?: number }}
 */
export function gradeAnswer(parses, expected, ranges, minDigitCount) {
  const accepted = parses.find((number) => {
    const digitCount = Math.min(number.digitCount, minDigitCount, 4);
    const range = number.digitCount <= MAX_ROUNDED_DIGIT_COUNT && ranges.find(([count]) => count === digitCount);
    const nearest = range ? Math.min(Math.max(number.value, range[1]), range[2]) : expected;
    return isRoundingOf(number, expected, 1e-6) || isRoundingOf(number, nearest, 1e-9);
  });
  if (accepted) {
    const isExact = Math.abs(accepted.value - expected) <= 1e-9 * Math.abs(expected);
    return { verdict: "correct", digitCount: isExact ? Infinity : accepted.digitCount };
  }
  if (parses.some((number) => isRoundingOf(number, -expected, 1e-6))) return { verdict: "wrong-sign" };
  const isClose = parses.some(
    ({ value, oneDigitRadius = -1 }) => value && Math.abs(value - expected) <= oneDigitRadius,
  );
  return { verdict: isClose ? "imprecise" : parses.length ? "incorrect" : "unparsable" };
}

/**
 * Return the messages of the known mistakes that give the answer: those that give it exactly, if there are any.
 * @param {ParsedNumber[]} parses @param {[number, string][]} mistakes Each wrong answer, with its message.
 */
export function findMistakes(parses, mistakes) {
  /** @param {(number: ParsedNumber, value: number) => boolean} isMatch */
  const findMessages = (isMatch) =>
    mistakes.filter(([value]) => parses.some((number) => isMatch(number, value))).map(([, message]) => message);
  const exactMatches = findMessages((number, value) => Math.abs(number.value - value) <= 1e-6 * Math.abs(value));
  const matches = exactMatches.length
    ? exactMatches
    : findMessages((number, value) => isRoundingOf(number, value, DISPLAYED_TOLERANCE));
  return [...new Set(matches)];
}
