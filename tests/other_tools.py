"""Octave's toolkit and fuzzylite 6 as judges of the files that we write, and jFuzzyLogic's rules for such files."""

import re
import shutil
import subprocess

import numpy as np
from needed_tools import missing

_OCTAVE_SCRIPT = """
warning("off", "all");
pkg load fuzzy-logic-toolkit
for path = strsplit(fileread("files.txt"), "\\n")
  inputs = dlmread([path{1} ".rows"]);
  outputs = NaN;
  try
    fis = readfis(path{1});
    outputs = NaN(rows(inputs), columns(fis.output));
    for k = 1:rows(inputs)
      try
        outputs(k, :) = evalfis(inputs(k, :), fis, SAMPLES);
      end
    end
  end
  dlmwrite([path{1} ".octave"], outputs, "precision", 17);
end
"""


def octave_outputs(rows_by_file, folder, samples=301):
    """The outputs for each .fis file on its rows, all from one process. They are NaN wherever Octave fails."""
    if not shutil.which("octave-cli"):
        missing("Octave is not installed")
    for path, rows in rows_by_file.items():
        np.savetxt(f"{path}.rows", rows, delimiter=",")
    (folder / "files.txt").write_text("\n".join(map(str, rows_by_file)))
    (folder / "judge.m").write_text(_OCTAVE_SCRIPT.replace("SAMPLES", str(samples)))
    run = subprocess.run(
        ["octave-cli", "--norc", "--no-history", "judge.m"], cwd=folder, capture_output=True, text=True
    )
    if "is not installed" in run.stderr:
        missing("Octave's fuzzy-logic-toolkit is not installed")
    return {path: np.loadtxt(f"{path}.octave", delimiter=",", ndmin=2) for path in rows_by_file}


def fuzzylite_outputs(path, rows, resolution=4000):
    """The outputs for a file of any format. They are NaN if fuzzylite refuses it."""
    if not shutil.which("fuzzylite"):
        missing("fuzzylite is not installed")

    def run(source, *options):
        command = ["fuzzylite", "-i", source, "-if", source.suffix[1:], "-decimals", "17", *options]
        return subprocess.run(command, capture_output=True, text=True, errors="replace")

    # Only .fll can state a resolution, so fuzzylite first translates the file.
    translated, data = path.with_name(f"{path.name}.fll"), path.with_name(f"{path.name}.fld")
    text = run(path, "-of", "fll").stdout
    translated.write_text(re.sub(r"(defuzzifier: \w+) \d+", rf"\1 {resolution}", text), encoding="utf-8")
    np.savetxt(data, rows)
    result = run(translated, "-of", "fld", "-d", data, "-dheader", "false", "-dinputs", "false")
    if result.returncode or "rule:" not in text:
        return np.full((1, 1), np.nan)
    return np.loadtxt(result.stdout.splitlines(), ndmin=2)


# What jFuzzyLogic's parser accepts, for the statements that we write. Tokens are joined by one space.
_NAME, _NUMBER = r"[a-z]\w*", r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_RANGE = rf"range := \( {_NUMBER} \.\. {_NUMBER} \) ; "
_SHAPE = rf"(?:(?:\( {_NUMBER} , {_NUMBER} \) )+|(?:(?:gauss2?|gbell|d?sigm) )?(?:{_NUMBER} )+)"
_TERM = rf"term {_NAME} := {_SHAPE}; "
_CLAUSE = rf"(?:\( )*{_NAME} is (?:not )?{_NAME} (?:\) )*"
_RULE = rf"rule \d+ : if {_CLAUSE}(?:(?:and|or) {_CLAUSE})*then {_NAME} is {_NAME} (?:with {_NUMBER} )?; "
_PAIR = "and : (?:min ; or : max|prod ; or : asum|bdif ; or : bsum) ; "
_FILE = re.compile(
    rf"""function_block {_NAME} (?:var_(?:in|out)put (?:{_NAME} : real ; (?:{_RANGE})?)+end_var )+\
(?:fuzzify {_NAME} (?:{_TERM})*end_fuzzify )+\
(?:defuzzify {_NAME} (?:{_TERM}|{_RANGE}|method : (?:cogs?|coa|[lmr]m) ; |default := (?:nc|{_NUMBER}) ; )*\
end_defuzzify )+\
(?:ruleblock {_NAME} (?:accu : (?:max|bsum|probor|sum) ; |act : (?:min|prod) ; |{_PAIR})*(?:{_RULE})*end_ruleblock )+\
end_function_block""".replace("\\\n", "")
)


def suits_jfuzzylogic(text):
    """Whether a file keeps to jFuzzyLogic's grammar, pairs AND with its own OR, and names its rule blocks apart."""
    code = re.sub(r"//[^\n]*|\(\*.*?\*\)", " ", text.lower(), flags=re.DOTALL)
    tokens = " ".join(re.findall(rf"{_NAME}|{_NUMBER}|:=|\.\.|\S", code))
    blocks = re.findall(r"(?<!_)ruleblock (\w+)", tokens)
    return bool(_FILE.fullmatch(tokens)) and len(set(blocks)) == len(blocks)
