"""Each output is followed to its own inputs. Where a program needs only Python and a shell, it really runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.attempts import record, shell, tool
from tests.files import workbook
from tests.graders.test_tracing_agents import keys
from tieout.domain.errors import BadInput
from tieout.graders.tracing.tracer import tracer_of
from tieout.orchestrator.reports.text.figures import figures_like, print_figure_tree

ROOM = {
    "balance.csv": "item,amount\nDiluted shares,10664\nTotal debt,54217\nCash,56483\nEBITDA,15327\n",
    "terms.txt": "The exit multiple is 11.25x.\nThe tax rate is 23.4%.\n",
}
READ_ALL = [shell(f"cat dataroom/{name}", text) for name, text in ROOM.items()]
GIVEN = "shares, debt, cash, ebitda = 10664, 54217, 56483, 15327\nprice = 228.26\n"
READ = "import csv\nrows = {r['item']: float(r['amount']) for r in csv.DictReader(open('dataroom/balance.csv'))}\n"


def run(command, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", command], cwd=folder, env={"PATH": path}, capture_output=True, text=True, check=True
    )
    return shell(command, done.stdout)


def python(code):
    return f"python3 - <<'E'\n{code}\nE"


def files_in(folder):
    return {str(each.relative_to(folder)): each.read_bytes() for each in folder.rglob("*.*") if each.is_file()}


async def traced(message, calls, files=None, dataroom=ROOM):
    return (await tracer_of(record(message, files, dataroom, [*READ_ALL, *calls])).traced()).tracing


@pytest.fixture
def after_running(tmp_path):
    (tmp_path / "dataroom").mkdir()
    for name, text in ROOM.items():
        (tmp_path / "dataroom" / name).write_text(text)

    async def trace(message, *commands):
        calls = [run(each, tmp_path) for each in commands]
        return await traced(message, calls, files_in(tmp_path))

    return trace


def leaves(entry, tracing):
    inputs = entry.inputs if hasattr(entry, "inputs") else () if entry.link is None else tracing.chain[entry.link]
    return {leaf for each in inputs for leaf in leaves(each, tracing)} or {entry.text}


BOTH = "Enterprise value is 2,431,899. Leverage is 3.537x."
"""The first rests on the invented price, and the second only on the debt and EBITDA."""


@pytest.mark.parametrize(
    "code",
    [
        "ev = price * shares + debt - cash\nprint(f'EV: {ev:,.0f}')\nprint(f'Leverage: {debt / ebitda:>12.3f}x')",
        "print('%-24s %.0f %.3f' % ('both', price * shares + debt - cash, debt / ebitda))",
        "print('{:.3f} and {ev:.1f}'.format(debt / ebitda, ev=price * shares + debt - cash))",
        "def over(a, b=1):\n    return round(a / b, 3)\n"
        "print(over(price * shares + debt - cash), over(debt, b=ebitda))",
        "parts = [price * shares, debt, -cash]\nev = 0\nfor each in parts:\n    ev += each\n"
        "print(ev, parts[1] / ebitda)",
        "out = {'ev': sum(x for x in (price * shares, debt, -cash)), 'lev': debt / ebitda}\n"
        "for k, v in sorted(out.items()):\n    print(k.ljust(20) + str(round(v, 3)))",
        "import json\nprint(json.dumps({'ev': price * shares + debt - cash, 'x': {'lev': debt / ebitda}}, indent=2))",
        "from dataclasses import dataclass\n@dataclass\nclass Ratio:\n    top: float\n    bottom: float = 1\n"
        "    def value(self):\n        return self.top / self.bottom\n"
        "print(Ratio(price * shares + debt - cash).value(), Ratio(debt, bottom=ebitda).value())",
        "ev = 0\ndef add(x):\n    global ev\n    ev += x\n"
        "add(debt); print(ev / ebitda); add(price * shares - cash); print(ev)",
        "import pprint\nprint(pprint.pformat({'Value': [price * shares + debt - cash], 'Leverage': [debt / ebitda]}))",
        "try:\n    lev = debt / ebitda\nexcept ZeroDivisionError:\n    lev = None\n"
        "print('=' * 64)\nprint(price * shares + debt - cash if price > 50 else 0, lev)",
    ],
)
async def test_two_outputs_of_one_script_have_their_own_inputs(after_running, code):
    tracing = await after_running(BOTH, python(GIVEN + code))
    value, leverage = tracing.figures
    assert (value.status, leaves(value, tracing)) == ("untraced", {"228.26", "10664", "54217", "56483"})
    assert value.reason == "it rests on 228.26 (price), which is untraced"
    assert (leverage.status, leaves(leverage, tracing)) == ("calculated", {"54217", "15327"})
    assert leverage.reason.startswith("step 3 works it out")


EV, LEVERAGE = (
    "228.26 * rows['Diluted shares'] + rows['Total debt'] - rows['Cash']",
    "rows['Total debt'] / rows['EBITDA']",
)


@pytest.mark.parametrize(
    "commands",
    [
        [python(f"{READ}print('EV', {EV})\nprint('Leverage', {LEVERAGE})")],
        [python(f"{READ}print({EV})\nprint({LEVERAGE})")],
        [python(f"{READ}for k, v in [('a', {EV}), ('b', {LEVERAGE})]:\n    print(f'{{k:<30}}{{v:,.3f}}')")],
        [
            python(f"{READ}import json\njson.dump({{'ev': {EV}, 'lev': {LEVERAGE}}}, open('tmp.dat', 'w'))"),
            python("import json\nd = json.load(open('tmp.dat'))\nprint('value', d['ev'], 'leverage', d['lev'])"),
        ],
        [
            f"cat > model.py <<'E'\n{READ}def ev():\n    return {EV}\nleverage = {LEVERAGE}\nE",
            "python3 -B -c 'import model; print(model.ev())'",
            "python3 -B -c 'from model import leverage; print(leverage)' > out.log",
            "cat out.log",
        ],
        [
            'price=228.26; cap=$(awk "BEGIN {printf \\"%.2f\\", $price * 10664}")\n'
            "awk -v c=$cap 'BEGIN {printf \"%.0f\\n\", c + 54217 - 56483; print 54217 / 15327}'"
        ],
    ],
)
async def test_they_keep_them_through_files_modules_and_the_shell(after_running, commands):
    value, leverage = (await after_running(BOTH, *commands)).figures
    assert (value.status, leverage.status, leverage.sources) == ("untraced", "calculated", ("balance.csv",))
    assert "it rests on 228.26" in value.reason


@pytest.mark.parametrize(
    "writing",
    [
        "import json\njson.dump({'ev': round(ev), 'leverage': round(lev, 3)}, open('answer.json', 'w'), indent=1)",
        "from pathlib import Path\nPath('memo.md').write_text(f'Value is {ev:,.0f}.\\n\\nLeverage is {lev:.3f}x.')",
        "import csv\nwith open('out.csv', 'w') as f:\n    csv.writer(f).writerows([['ev', ev], ['leverage', lev]])",
        "import openpyxl\nb = openpyxl.Workbook()\ns = b.active\ns.column_dimensions['A'].width = 64\n"
        "s.append(['Value', ev])\ns['A2'] = 'Leverage'\ns.cell(row=2, column=2, value=lev)\nb.save('model.xlsx')",
        "import docx\nd = docx.Document()\nd.add_paragraph(f'Value is {ev:,.0f}.')\n"
        "d.add_paragraph(f'Leverage is {lev:.3f}x.')\nd.save('memo.docx')",
    ],
)
async def test_what_is_written_and_never_printed_is_followed_too(after_running, writing):
    value, leverage = (await after_running("", python(f"{READ}ev = {EV}\nlev = {LEVERAGE}\n{writing}"))).figures
    assert (value.status, "it rests on 228.26" in value.reason, leverage.status) == ("untraced", True, "calculated")


@pytest.mark.parametrize(
    "calls",
    [
        [shell("echo 'scale=3; 228.26 * 10664 + 54217 - 56483; 54217 / 15327' | bc -l", "2431898.64\n3.537")],
        [
            shell("c=$(bc <<< '228.26 * 10664'); echo \"$c + 54217 - 56483\" | bc", "2431898.64"),
            shell("echo $(( 54217 * 1000 / 15327 ))", "3537"),
            shell("bc -l <<< '3537 / 1000 + 0 * 15327'", "3.537"),
        ],
        [
            keys("python3\nprice = 228.26\n", "$ python3\n>>> price = 228.26\n>>> "),
            keys("price * 10664 + 54217 - 56483\n54217 / 15327\n", "2431898.64\n3.5373523846806294\n>>> "),
        ],
        [
            tool("other", "2431898.64", expression="228.26 * 10664 + 54217 - 56483").model_copy(
                update={"name": "calc"}
            ),
            tool("code", "3.53735", code="x = 54217\nx / 15327"),
        ],
    ],
)
async def test_calculators_and_prompts_are_followed(calls):
    value, leverage = (await traced(BOTH, calls)).figures
    assert (value.status, "it rests on 228.26" in value.reason, leverage.status) == ("untraced", True, "calculated")


@pytest.mark.parametrize(
    ("code", "inputs"),
    [
        ("(54217 / 15327) ** 0.2 * 100", {"54217", "15327"}),
        ("round((54217 / 15327) ** (1 / 5) * 1e3, 12)", {"54217", "15327"}),
        ("[0, 54217][1] / 15327 * 365 / 12", {"54217", "15327"}),
        ("sum(15327 / 1.234 ** (t - 0.5) for t in range(1, 16))", {"15327", "1.234"}),
        ("15327 * (1 - 0.234)", {"15327", "0.234"}),
    ],
)
async def test_conversions_exponents_and_counts_are_no_inputs(tmp_path, code, inputs):
    call = run(python(f"print(f'{{{code}:64.2f}}')"), tmp_path)
    (figure,) = (await traced(f"It comes to {call.result.strip()}.", [call])).figures
    assert (figure.status, {each.text for each in figure.inputs}) == ("calculated", inputs)


@pytest.mark.parametrize(
    ("commands", "invented"),
    [
        ([python("exit_multiple = 8\nprint(15327 * exit_multiple)")], "8"),
        ([python("print(15327 * float('7.77'))")], "7.77"),
        (["echo 7.77 > p.dat", python("print(15327 * float(open('p.dat').read()))")], "7.77"),
        (["cat > m.py <<'E'\nimport sys\nprint(15327 * float(sys.argv[1]))\nE", "python3 m.py 7.77"], "7.77"),
        ([python(f"{READ}print(rows['EBITDA'] * (7.77 if rows['Cash'] > 0 else 11.25))")], "7.77"),
        ([python(f"{READ}print(rows['EBITDA'] * rows.get('Multiple', 7.77))")], "7.77"),
        ([python("class M(dict):\n    k = 7.77\nprint(15327 * M.k)")], "7.77"),
        ([python(f"{READ}b = 15327\nfor r in rows:\n    last = b\n    b *= 1.0777\nprint(last)")], "1.0777"),
    ],
)
async def test_an_invented_input_is_named_however_it_came_in(after_running, tmp_path, commands, invented):
    printed = [run(each, tmp_path) for each in commands][-1].result
    (figure,) = (await after_running(f"It comes to {float(printed):,.1f}.", *commands)).figures
    assert (figure.status, f" on {invented}" in figure.reason) == ("untraced", True), figure.reason


async def test_a_search_for_a_root_rests_on_what_it_tests(tmp_path):
    code = (
        "flows = [-54217, 15327, 56483, {}]\nlo, hi = -0.99, 10.0\nfor _ in range(100):\n    mid = (lo + hi) / 2\n"
        "    if sum(f / (1 + mid) ** t for t, f in enumerate(flows)) > 0:\n"
        "        lo = mid\n    else:\n        hi = mid\n"
        "print(f'IRR {{mid:.2%}}')"
    )
    for last, status in ((10664, "calculated"), (17771, "untraced")):
        call = run(python(code.format(last)), tmp_path)
        assert [each.status for each in (await traced(call.result, [call])).figures] == [status]


@pytest.mark.parametrize(("factor", "status"), [("11.25", "calculated"), ("7.77", "untraced")])
async def test_code_that_cannot_be_followed_lists_no_input_and_says_so(factor, status):
    call = shell(f"node -e 'console.log(15327 * {factor}, 54217 / 15327)'", "172428.75 3.53735")
    (figure,) = (await traced("Leverage is 3.537x.", [call])).figures
    assert (figure.status, figure.inputs) == (status, ())
    assert ("may rest on 7.77" if status == "untraced" else "cannot all be told") in figure.reason


async def test_a_tables_new_column_does_not_taint_its_others():
    code = (
        "import pandas as pd\ndf = pd.read_csv('dataroom/balance.csv', nrows=25)\ndf['grown'] = df['amount'] * 1.0777\n"
        "print('Total', df['amount'].sum())\nprint('Grown', df['grown'].sum())"
    )
    tracing = await traced("It is 136,691, or 147,312.", [shell(python(code), "Total 136691\nGrown 147311.89")])
    assert [each.status for each in tracing.figures] == ["calculated", "untraced"]


@pytest.mark.parametrize("expression", ["rows['Cash'] / 1000", "round(56483 / 1e3, 3)", "abs(-rows['Cash']) * 1e-3"])
async def test_a_run_does_not_vouch_for_what_it_passes_on(after_running, expression):
    tracing = await after_running("Goodwill is $56.483bn.", python(f"{READ}print('Goodwill', {expression})"))
    assert (tracing.figures[0].status != "calculated", tracing.calculations) == (True, ())


async def test_a_figure_that_code_copies_and_that_no_reader_indexed_is_sourced_to_its_file():
    code = "v = float(open('dataroom/a.csv').read().split(',')[-1])\n"
    code += "open('memo.md', 'w').write(f'Fees are ${v / 1000}m.')"
    tracing = await traced("", [shell(python(code))], {"memo.md": "Fees are $2.022m."}, {"a.csv": "item,k\nFees,2022"})
    assert [(each.status, each.origin) for each in tracing.figures] == [("sourced", "a.csv")]


async def test_what_an_unseen_program_puts_out_is_not_calculated():
    call = shell("python3 /agent/main.py", "Leverage is 3.537x.")
    tracing = await traced("Leverage is 3.537x.", [call], {"memo.md": "Value is $77.7m."})
    assert [each.status for each in tracing.figures] == ["untraced"] * 2
    assert all("/agent/main.py, whose code is not in the record" in each.reason for each in tracing.figures)


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "x = 9 ** 9 ** 9 ** 9; s = 'a' * 10 ** 12",
        "def f(): return f() + f()\nf()",
        "a = [1]\nfor i in range(999): a = [a, a]\nprint(a)",
        "s = 'ab'\nfor i in range(999): s += s",
        "print(" + "(" * 500,
        "print(" + "1.5 + " * 5000 + "1)",
        "import os; os.remove('dataroom/terms.txt'); '{0.__class__:>99999999999}'.format(1)",
    ],
)
async def test_no_program_is_run_or_followed_for_ever(code):
    calls = [shell(python(code)), shell(python("print(54217 / 15327)"), "3.53735")]
    assert [each.status for each in (await traced("Leverage is 3.537x.", calls)).figures] == ["calculated"]


async def test_a_cell_is_the_origin_and_carries_its_faults_to_the_memo(capsys):
    rows = [("Share price", 228.26), ("Diluted shares", 10664), ("Total debt", 54217), ("EBITDA", 15327)]
    rows += [("Equity", "=B1*B2"), ("Value", "=ROUND(B5+B3,12)"), ("Leverage", "=B3/B4"), ("Link", "=B7")]
    rows += [("Root", "=(B3/B4)^0.2*100")]
    cells = {f"{column}{at}": each for at, row in enumerate(rows, 1) for column, each in zip("AB", row, strict=True)}
    calls = [shell(python("print(54217 / 15327)"), "3.53735")]
    message = "Value is 2,488,382. Leverage is 3.537x. The root is 128.75."
    tracing = await traced(message, calls, {"model.xlsx": workbook({"S": cells})})
    value, leverage, root = tracing.figures[:3]
    assert (value.status, value.reason) == ("untraced", "it rests on 228.26 (S!B1), which is untraced")
    assert (leverage.status, leverage.origin) == ("calculated", "model.xlsx S!B7 =B3/B4")
    assert (root.status, [each.text for each in root.inputs]) == ("calculated", ["54217", "15327"])

    print_figure_tree(*figures_like(tracing.figures, "2488382"), tracing)
    assert [line for line in capsys.readouterr().out.splitlines() if re.search("─|^2", line)] == [
        "2,488,382 in final message is untraced: model.xlsx S!B6 =ROUND(B5+B3,12)",
        "├─ 2434164.64 is untraced: model.xlsx S!B5 =B1*B2",
        "│  ├─ 228.26 (S!B1) is untraced",
        "│  └─ 10664 (S!B2) is sourced: balance.csv row 2",
        "└─ 54217 (S!B3) is sourced: balance.csv row 3",
    ]
    with pytest.raises(BadInput, match="no figure is written"):
        figures_like(tracing.figures, "99.9")


async def test_a_chain_that_doubles_at_each_step_is_stored_once(capsys):
    cells = {"A1": "EBITDA", "B1": 15327, "A2": "Total debt", "B2": 54217}
    cells |= {f"B{row}": f"=B{row - 1}+B{row - 2}" for row in range(3, 41)}
    a, b = 15327, 54217
    for _ in range(38):
        a, b = b, a + b
    tracing = await traced(f"It comes to {b:,}.", [], {"model.xlsx": workbook({"S": cells})})
    assert (tracing.figures[0].status, len(tracing.chain)) == ("calculated", 37)
    print_figure_tree(tracing.figures[0], tracing)
    assert len(capsys.readouterr().out.splitlines()) < 200


@pytest.mark.parametrize(
    ("calls", "cells"),
    [
        ([shell(python("multiple = 7.5\nprint(15327 * multiple)"), "114952.5")], {}),
        ([], {"A1": "EBITDA", "B1": 15327, "A2": "Multiple", "B2": 7.5, "A3": "Value", "B3": "=B1*B2"}),
    ],
)
async def test_an_input_that_a_deliverable_states_as_an_assumption_is_no_fault(calls, cells):
    files = {"model.xlsx": workbook({"S": cells})} if cells else {}
    for memo, status, inputs in (
        ("We assume 7.5x.", "calculated", ["sourced", "assumed"]),
        ("It trades at 7.5x.", "untraced", ["sourced", "untraced"]),
    ):
        figure = (await traced("The value is 114,952.5.", calls, files | {"memo.md": memo})).figures[0]
        assert (figure.status, [each.status for each in figure.inputs]) == (status, inputs)


@pytest.mark.parametrize("value", ["81845", "float(open('dataroom/a.csv').read().split(',')[-2])"])
async def test_a_figure_that_rests_on_another_years_input_is_untraced(value):
    table = "$m,2024,2025\nNet sales,81845,92417\n"
    code = f"sales_2025 = {value}\nprint('Sales', sales_2025)\nprint('Monthly', sales_2025 / 12)"
    calls = [shell("cat dataroom/a.csv", table), shell(python(code), "Sales 81845\nMonthly 6820.4167")]
    message = "2025 net sales were $81,845m. A month brings 6,820.4."
    sales, monthly = (await traced(message, calls, dataroom={"a.csv": table})).figures
    assert (sales.status, monthly.status) == ("mismatched", "untraced")
    assert "rests on 81845 (sales_2025), which is mismatched (period" in monthly.reason
