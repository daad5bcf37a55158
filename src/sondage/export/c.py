"""One C99 file that needs only libm, allocates nothing and keeps no state."""

import re
import unicodedata
from collections.abc import Sequence
from string import Template

from sondage.export.contents import MARK, Contents, levels, printable
from sondage.export.spelling import Source
from sondage.words import titled


class _C(Source):
    language, infinity, undefined = "c", "INFINITY", "NAN"
    statement = "const double {} = {};"
    call = "sondage_bumps(sondage_{shape}, sondage_table_{table}, {n}, {d}, (const double[]){{{at}}})"


def write(contents: Contents, name: str) -> bytes:
    factors, outputs, source = contents.space.factors, contents.outputs, _C()
    prefix = _word(name) if _word(name)[:1].isalpha() and name != "sondage" else f"model_{_word(name)}"
    x_names = _identifiers(f"{prefix}_x", list(factors))
    y_names = _identifiers(f"{prefix}_y", [output.name for output in outputs])
    labels = [(j, at, label) for j, f in enumerate(factors.values()) for at, label in enumerate(levels(f))]
    level_names = _identifiers(
        f"{prefix}_is", [f"{contents.space.names[j]}_{label}" for j, _, label in labels]
    )
    level_of = {(j, at): word for (j, at, _), word in zip(labels, level_names, strict=True)}

    usable, example = [], []
    for j, (factor, word, value) in enumerate(
        zip(factors.values(), x_names, contents.example[0], strict=True)
    ):
        x = f"x[{word}]"
        if known := levels(factor):
            usable.append(f"{x} >= 0 && {x} < {len(known)} && {x} == floor({x})")
        else:
            usable.append(f"isfinite({x})" + f" && {x} > 0" * factor.log)
        example.append(f"    {x} = {level_of[j, int(value)] if known else f'{value:.12g}'};")

    responses = source.body(
        contents.predictions, lambda texts: [f"y[{w}] = {t};" for w, t in zip(y_names, texts, strict=True)]
    )
    checks = source.body(
        [check for _, check in contents.checks],
        lambda texts: [*(f"if ({text} == 0) return 0;" for text in texts if text != "1.0"), "return 1;"],
    )
    parts = [
        f"static double sondage_{shape}(double r2)\n{{\n"
        f"{_C('r2').body([value], lambda texts: [f'return {texts[0]};'])}\n}}\n"
        for shape, value in source.shapes.items()
    ]
    parts += [
        f"static const double sondage_table_{k}[] = {{\n{t}}};\n" for k, t in enumerate(source.tables, 1)
    ]
    code = responses + checks + "".join(parts)
    helpers = [text for word, text in _HELPERS.items() if f"sondage_{word}(" in code]

    head = [
        f"{MARK}: {printable(contents.title)}.",
        "",
        *contents.description(),
        "",
        "Compile this file as C99 and link with -lm. In the files that call it, write",
        "",
        f"    #define {prefix.upper()}_DECLARATIONS_ONLY",
        f'    #include "{printable(name)}.c"',
        "",
        f"    double x[{prefix}_factors], y[{prefix}_responses];",
        *example,
        f"    int status = {prefix}_predict(x, y);  // then read y[{y_names[0]}]",
    ]
    x_notes = [titled(key, factor.unit) for key, factor in factors.items()]
    y_notes = [titled(output.name, output.unit) for output in outputs]
    level_words = [f"{word} = {at}" for word, (_, at, _) in zip(level_names, labels, strict=True)]
    enums = [
        _enum("Positions in x.", [*x_names, f"{prefix}_factors"], [*x_notes, "how many"]),
        _enum("Positions in y.", [*y_names, f"{prefix}_responses"], [*y_notes, "how many"]),
    ]
    if labels:
        enums.append(_enum("What x holds for each level.", level_words, [label for *_, label in labels]))
    return _FILE.substitute(
        head="\n".join(f" * {_comment(line)}".rstrip() for line in head),
        p=prefix,
        P=prefix.upper(),
        enums="\n".join(enums),
        factor_names=", ".join(map(_string, factors)),
        factor_units=", ".join(_string(factor.unit or "") for factor in factors.values()),
        response_names=", ".join(_string(output.name) for output in outputs),
        response_units=", ".join(_string(output.unit or "") for output in outputs),
        levels="".join(f"        {{{x_names[j]}, {at}, {_string(label)}}},\n" for j, at, label in labels),
        parts="".join(f"{part}\n" for part in helpers + parts),
        usable="\n        && ".join(usable),
        checks=checks,
        responses=responses,
    ).encode()


def _word(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_]+", " ", plain).strip().replace(" ", "_")


def _identifiers(prefix: str, names: Sequence[str]) -> list[str]:
    """A different identifier for each name. One that needs no respelling is never taken by another."""
    found, taken = {}, set()
    for at in sorted(range(len(names)), key=lambda at: _word(names[at]) != names[at]):
        word, number = (stem := _word(names[at]) or str(at + 1)), 1
        while word in taken:
            word = f"{stem}_{(number := number + 1)}"
        taken.add(word)
        found[at] = f"{prefix}_{word}"
    return [found[at] for at in range(len(names))]


def _enum(about: str, words: Sequence[str], notes: Sequence[str]) -> str:
    lines = (f"    {word}, /* {_comment(note)} */\n" for word, note in zip(words, notes, strict=True))
    return f"/* {about} */\nenum {{\n{''.join(lines)}}};\n"


def _comment(text: str) -> str:
    """Text that cannot open or close a comment, form a trigraph or join lines."""
    return re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", printable(text)).replace("\\", "\\.")


def _string(text: str) -> str:
    """A literal that holds the text's UTF-8, whatever the compiler takes the file's encoding to be."""
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in text.encode())
        + '"'
    )


# Unlike fmin and fmax, these do not hide an undefined value.
_HELPERS = {
    "min": "static double sondage_min(double a, double b) { return a < b || isnan(a) ? a : b; }\n",
    "max": "static double sondage_max(double a, double b) { return a > b || isnan(a) ? a : b; }\n",
    "sign": "static double sondage_sign(double a) { return a > 0 ? 1 : a < 0 ? -1 : a; }\n",
    "finite": "static double sondage_finite(double a) { return isfinite(a) ? a : 0; }\n",
    "bumps": """/* A table holds, for each of n centres, its weight, its scale and its d coordinates. */
static double sondage_bumps(double (*shape)(double), const double *table, int n, int d, const double *at)
{
    double total = 0;
    for (int i = 0; i < n; i++, table += 2 + d) {
        double r2 = 0;
        for (int j = 0; j < d; j++) r2 += (at[j] - table[2 + j]) * (at[j] - table[2 + j]);
        total += table[0] * shape(table[1] * r2);
    }
    return total;
}
""",
}

_FILE = Template("""/*
$head
 */

#ifndef ${P}_DECLARED
#define ${P}_DECLARED
#ifdef __cplusplus
extern "C" {
#endif

$enums
/* Fills y, and returns
 *    0  if x lies in the valid region,
 *    1  if it lies outside, so that y is extrapolated,
 *   -1  if a setting is not finite, is no level, or is not above 0 on a log scale. y is then NaN. */
int ${p}_predict(const double *x, double *y);

/* What x holds for the level with exactly this label, or -1. `factor` is a position in x. */
int ${p}_level(int factor, const char *label);

/* In UTF-8. */
extern const char *const ${p}_factor_names[${p}_factors], *const ${p}_factor_units[${p}_factors];
extern const char *const ${p}_response_names[${p}_responses], *const ${p}_response_units[${p}_responses];

#ifdef __cplusplus
}
#endif
#endif

#ifndef ${P}_DECLARATIONS_ONLY
#include <math.h>

const char *const ${p}_factor_names[] = {$factor_names};
const char *const ${p}_factor_units[] = {$factor_units};
const char *const ${p}_response_names[] = {$response_names};
const char *const ${p}_response_units[] = {$response_units};

int ${p}_level(int factor, const char *label)
{
    static const struct { int factor, position; const char *label; } levels[] = {
$levels        {-1, -1, 0},
    };
    for (int k = 0; label && levels[k].label; k++) {
        const char *a = levels[k].label, *b = label;
        while (*a && *a == *b) a++, b++;
        if (levels[k].factor == factor && *a == *b) return levels[k].position;
    }
    return -1;
}

${parts}static int sondage_usable(const double *x)
{
    return $usable;
}

static int sondage_inside(const double *x)
{
    (void)x;
$checks
}

static void sondage_evaluate(const double *x, double *y)
{
    (void)x;
$responses
}

int ${p}_predict(const double *x, double *y)
{
    if (!sondage_usable(x)) {
        for (int k = 0; k < ${p}_responses; k++) y[k] = NAN;
        return -1;
    }
    sondage_evaluate(x, y);
    return !sondage_inside(x);
}
#endif
""")
