"""The English words of finance by which statements are read and compared. Any other names a thing of its own."""

import re


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


GAIN = r"(?:income|profits?|earnings|gains?)"
EITHER_SIGN = rf"{GAIN}\)? ?(?:/|and|or|&)? ?\(?loss(?:es)?\)?|loss(?:es)?\)? ?(?:/|and|or)? ?\(?{GAIN}\)?"
SYNONYMS = {
    r"costs? of (?:goods sold|(?:net )?(?:sales|revenues?)|goods)": "cogs",
    rf"(?:{EITHER_SIGN}) per (?:common )?share": "eps",
    EITHER_SIGN: "income",
    r"(?:(?<=impairment )|(?<=credit )|(?<=loan ))loss(?:es)?|loss(?:es)?(?= on | ratio)": "cost",
    r"(?:asset|inventory|receivables?|payables?|staff|employee) turnover": None,
    r"net (?:revenue|dollar) retention|ndr": "nrr",
    r"(?:sales|selling) (?:and|&) marketing|s&m": "marketing",
    r"(?:net |operating )?(?:revenues?|revs|sales)|turnover|top[ -]line": "revenue",
    r"(?:earnings|income|profit|loss) per (?:(?P<kind>diluted|basic) )?(?:common )?share": "eps",
    r"per (?:diluted |basic )?(?:common )?share|a share": "pershare",
    r"earnings before interest,? tax(?:es)?,? depreciation,? (?:and|&) amorti[sz]ation": "ebitda",
    r"earnings before interest (?:and|&) tax(?:es)?|ebit|(?:income|profit|loss) from operations": "operating income",
    r"(?:income|profit|earnings|loss) before (?:income )?tax(?:es|ation)?|pbt": "pretax income",
    r"(?:profit|loss) (?:after tax|for the (?:year|period))": "net income",
    r"(?:income )?tax (?:provision|expense|benefit) ?/? ?\((?:benefit|provision|expense)\)": "tax",
    r"remaining performance obligations?|rpo": "rpo",
    r"provision for income taxes|(?:income )?tax (?:provision|expense|charge)|income tax(?:es)?": "tax",
    r"(?:net )?cash (?:(?:in)?flows? )?(?:provided by |generated (?:by|from) |from |used in |\(used in\) "
    r"|provided \(used\) by )+"
    r"operat(?:ing activities|ions)|ocf": "operating cash flow",
    r"cash outflows?": "cash flow outflow",
    r"cash inflows?": "cash flow",
    r"fcf": "free cash flow",
    r"cash(?:,| and| &) (?:cash )?equivalents": "cash",
    r"capital (?:expenditures?|spending|spend)|(?:purchases? of|additions to|payments for(?: acquisition of)?) "
    r"property(?:,? plant)?,? (?:and|&) equipment": "capex",
    r"comps|comp(?= (?:sales|growth))(?: sales)?|comparable(?: store)? sales|same[ -]store sales": "comparable revenue",
    r"revolver|revolving (?:credit )?(?:facility|line|agreement)": "revolving facility",
    r"pp&e|property(?:,? plant)?,? (?:and|&) equipment": "ppe",
    r"dps": "dividend pershare",
    r"bottom[ -]line(?= (?:was|of|rose|fell|grew|came))": "net income",
    r"opex": "operating cost",
    r"gm": "gross margin",
    r"op\.? (?:income|profit)": "operating income",
    r"op\.? margin|opm": "operating margin",
    r"apac|asia[ -]pacific": "asia",
    r"table of contents": "",
    r"research(?: and| &|,) development(?: and engineering)?": "r&d",
    r"selling,? (?:general,? )?(?:and|&) administrative": "sg&a",
    r"general (?:and|&) administrative": "g&a",
    r"depreciation (?:and|&) amorti[sz]ation": "d&a",
    r"(?:stock|share)[ -]based (?:compensation|comp|payments?)|stock comp(?:ensation)?": "sbc",
    r"(?:share|stock) (?:re)?purchases?|(?:share |stock )?buy-?backs?|repurchase[sd]?|bought back"
    r"|purchases? of treasury (?:stock|shares)": "buyback",
    r"t?ev": "enterprise value",
    r"market capitali[sz]ation|market cap": "marketcap",
    r"nwc": "net working capital",
    r"internal rate of return": "irr",
    r"compound (?:annual )?growth(?: rate)?": "cagr",
    r"days sales outstanding": "dso",
    r"burn(?:ed|t)": "cash burn of",
    r"net present value": "npv",
    r"return on assets": "roa",
    r"return on equity": "roe",
    r"weighted average cost of capital": "wacc",
    r"(?:(?:in|at|on an?) )?constant[ -]currenc(?:y|ies)|(?:ex|excluding)[ .-]+(?:fx|f/x|foreign exchange|currency)"
    r"|(?:fx|currency)[ -]neutral": "constantcurrency",
    r"(?:foreign (?:currency )?)?exchange rates?|foreign (?:exchange|currenc(?:y|ies))|currency|f/x": "fx",
    r"(?:year|yr)[ -]o(?:ver|n)[ -](?:year|yr)|y/y|y-o-y": "yoy",
    r"quarter[ -]o(?:ver|n)[ -]quarter|q/q|sequential(?:ly)?": "qoq",
    r"non-(?:gaap|ifrs|statutory)|adj|underlying|normali[sz]ed": "adjusted",
    r"gaap|statutory|as reported": "unadjusted",
    r"pre-tax": "pretax",
    r"long-term": "longterm",
    r"short-term": "shortterm",
    r"run[ -]rate": "runrate",
    r"u\.s\.|(?-i:US)(?!\$)|united states": "usa",
    r"profits?|earnings|surplus": "income",
    r"earn(?:ed|s)": "income of",
    r"losses|lost|losing|deficit": "loss",
    r"expenses?|costs?|charges?|spending|spend": "cost",
    r"cover": "coverage",
    r"borrowings": "debt",
    r"order book": "backlog",
    r"employees|staff|workforce": "headcount",
    r"guid(?:ed?|es|ing)|outlook|forecasts?|forecasted|expect(?:s|ed|ing)?|project(?:s|ed)": "guidance",
    r"(?:was|were|is|are) off": "was down",
    r"avg|mean": "average",
    r"like[ -]for[ -]like": "lfl",
    r"return on tangible (?:common )?equity|rote": "rotce",
    r"price target|target price": "pricetarget",
    r"break(?:-?up)? fee": "termination fee",
    r"up to|ahead of|in line with|as well as": "",
}
"""Each pattern, and the words that stand for it. None keeps a phrase from being taken for a later one."""

CORE = word_set("revenue income ebitda eps cogs capex cash debt backlog d&a r&d sg&a tax dividend headcount equity")
"""Quantities of which no two are ever the same thing."""
RATIOS = word_set("margin rate ratio yield multiple")
"""Alone, each of these is of whatever was named before."""
DEPENDENT = RATIOS | word_set("pershare qoq yoy constantcurrency midpoint guidance unadjusted")
"""A name of these alone needs a subject."""
MEASURES = (
    CORE
    | RATIOS
    | word_set(
        "flow cost asset liability price value capital inventory receivable payable interest depreciation "
        "amortization goodwill sbc buyback marketcap irr npv roa roe roic wacc moic leverage coverage turnover "
        "booking arr g&a fee share volume order proceed premium runrate cagr"
    )
)
QUALIFIERS = word_set(
    "net gross operating free adjusted diluted basic average weighted longterm shortterm current pretax effective "
    "working fixed enterprise organic constantcurrency qoq pershare guidance midpoint levered unlevered pro forma "
    "annualized implied outstanding"
)
NEUTRAL = word_set("unadjusted diluted pershare effective yoy rate ratio cost income revenue")
"""A name means the same with or without one of these, where the rest of it says what is measured."""
OPPOSITES = (
    word_set("adjusted unadjusted"),
    word_set("net gross operating free pretax"),
    word_set("diluted basic"),
    word_set("longterm shortterm"),
    word_set("yoy qoq"),
    word_set("levered unlevered"),
)
COSTS = word_set("cost cogs capex d&a r&d sg&a g&a dividend buyback sbc depreciation amortization")
"""Statements show these with either sign."""
DEDUCTIONS = word_set(
    "tax interest allowance provision reserve payment repayment purchase liability debt accumulated impairment "
    "treasury forfeited forfeiture exercised vested cancelled canceled expired released disposal write elimination "
    "discount settlement acquisition restructuring used paid utilized deduction redemption distribution outflow"
)
"""Other lines that a statement may take away, and a sentence then gives without a sign."""
SIGNED = word_set("income eps ebitda flow margin inflow accretion accretive irr npv")
"""A positive figure for one of these is a gain."""
LOSSES = word_set("loss outflow outflows burn dilution dilutive")
"""A positive figure for one of these is a loss."""
COUNTED_IN = word_set("day week gwh mwh twh gw mw tonne ton barrel bbl boe")
"""After a figure, each of these is its unit, and not its name."""
BALANCES = word_set(
    "cash debt backlog headcount equity asset liability inventory receivable payable goodwill arr leverage"
)
"""Each is of a day, and so the same for a year as for its last quarter."""
OTHER_PEOPLE = word_set("consensus street analyst peer competitor budget plan cfo management seller estimate")

# By these, tracing compares a deliverable's name for a figure with its source's.
PROFITS = word_set("net gross operating pretax")
"""The kinds of income."""
OPPOSITE_ROWS = (word_set("high low"), word_set("issuance repayment"), word_set("investing financing operating"))
ENDS = {
    "opening": re.compile(r"(?i)\b(?:beginning|opening|start of)\b"),
    "closing": re.compile(r"(?i)\b(?:end of (?:the )?(?:fiscal )?(?:year|period)|(?:ending|closing) (?:balance|cash))"),
}
"""The two balances of a roll-forward, which no other word tells apart."""
UNSAID = word_set("net diluted yoy")
"""Each goes without saying, and so is the opposite of nothing."""
SILENT = NEUTRAL - word_set("cost income revenue") | word_set("net stock share value usd inc incorporated")
"""A name is the same with or without one of these."""
GENERIC = SILENT | word_set("cost income revenue other asset liability cash current guidance")
"""Too many names have one of these for it to show that two are the same."""
TELLING = word_set("attributable reported excluding including")
"""These are no part of a name, and still tell two rows apart."""
PLANNED = word_set("budget plan guidance")
BORROWED = word_set("debt loan")
EARNED_OR_HELD = word_set("income asset")
BRIDGED = word_set("cash marketable security shortterm investment minority interest")
"""A bridge between enterprise value and equity value may add these or take them away."""
OF_A_SUM = word_set("average cagr sum combined cumulative aggregate proportion ratio portion fraction value")
"""These say how a figure was worked out, and not what it measures."""

DETERMINERS = word_set("a an the its their our his her my this that these those")
PRONOUNS = word_set("it its they their this that which")
PREPOSITIONS = word_set(
    "of in for from at on to by with per as after before across within into over under during excluding including "
    "without ex than between through via using related relating associated attributable received consisting due"
)
CONJUNCTIONS = word_set("but while whereas although though because since when where if so yet then")
SUBORDINATES = word_set(
    "which who including excluding driven led helped reflecting net after before up down with despite"
)
COPULAS = word_set(
    "is are was were be been being equals equal totals totaled totalled total stood stands came comes reached"
)
FOREIGN_LINKS = word_set("liegt lag betrug betr\u00e4gt ist war bei von auf est \u00e9tait de fue es bedroeg")
"""Enough for `EBITDA liegt bei` to name a figure."""
VERBS = (
    COPULAS
    | FOREIGN_LINKS
    | word_set(
        "exceeds exceed has have had "
        "will would should could can may might must does did do remains remain hit hits reaches reach "
        "gives give gave get gets got makes make made means mean implies imply shows show says say said claims claim "
        "puts put brings bring brought took takes went goes ran runs run sits sat ends spent paid sold held holds "
        "kept left leaves saw sees see think believe recommend calculate arrive find found delivers generates posts "
        "reports earns earn includes include contributes contributing generating implying giving leaving bringing "
        "yielding representing represents reflects accounts totaling totalling reaching amounts works carries drove "
        "beat beats misses swung come leave points stand"
    )
)
FILLER = (
    DETERMINERS
    | PRONOUNS
    | word_set(
        "and or we i you there here s also now still just only again about around approximately approx roughly nearly "
        "almost some circa c exactly slightly sharply modestly strongly respectively therefore thus hence overall "
        "consolidated group company firm business segment division quarter quarterly year annual period fiscal month "
        "ended ending end date amount figure number level result answer final finally strong solid record healthy "
        "robust flat stable steady unchanged usd eur gbp dollar million billion thousand bn m mm mn k percent "
        "percentage pct point bps pp x unit round rounded rounding decimal place one two three actual reported out "
        "both each all further another additional alone meanwhile however maybe perhaps possibly probably likely "
        "either not versus vs against compared range ranging ranges very more most less plus minus times ago earlier "
        "same basis well far short offset common shareholder stockholder count metric item line key summary highlight "
        "overview conclusion performance financial analysis bottom review memo profitability sheet balance statement "
        "calculation step note view risk update detail nonetheless nevertheless even already"
    )
)

UP = (
    r"up|rose|ris(?:e|es|en|ing)|gr[eo]w(?:s|n|ing)?|growth|increas(?:e|es|ed|ing)|gain(?:s|ed)|climb(?:s|ed|ing)?"
    r"|jump(?:s|ed|ing)?|surg(?:e|es|ed|ing)|expand(?:s|ed|ing)?|expansion|improv(?:e|es|ed|ing|ement)|higher|above|ahead"
    r"|advanc(?:ed|ing)|soared|rais(?:e|es|ed|ing)|accelerat(?:e|es|ed|ing)|widen(?:s|ed|ing)|doubled|uplift"
)
DOWN = (
    r"down|fell|fall(?:s|en|ing)?|declin(?:e|es|ed|ing)|decreas(?:e|es|ed|ing)|drop(?:s|ped|ping)?|slip(?:s|ped|ping)?"
    r"|slid|shr[aiu]nk(?:s|ing)?|contract(?:ed|ion)|compress(?:ed|ion)|lower(?:s|ed)?|behind"
    r"|(?<!defined )(?<!described )(?<!discussed )(?<!see )below|reduc(?:e|es|ed|ing|tion)"
    r"|cuts?|eased|dipped|plunged|narrow(?:s|ed|ing)|slow(?:s|ed|ing)|decelerat(?:e|es|ed|ing)|halved|sank"
    r"|tumbled|slumped|softened|weakened|retreated|eroded|deteriorated|worsened|plummeted|collapsed"
    r"|erosion|trimmed|pared|gave back|fewer|(?<=was )off|(?<=were )off|short(?= of|$)"
)
RISE, FALL = (re.compile(rf"\b(?:{words})\b", re.IGNORECASE) for words in (UP, DOWN))
MOVE = rf"(?:{UP}|{DOWN}|chang(?:e|es|ed)|chg|varian?ce|var|delta|\u0394|difference|moved|revised|restated)"
CHANGE_NOUNS = word_set(
    "growth increase decrease decline change chg rise fall drop reduction improvement expansion contraction "
    "compression variance var delta \u03b4 difference uplift erosion yoy qoq"
)
LOSS = re.compile(r"(?:net )?(?:loss (?:per|from|before|after|for)|cash (?:flows? )?used in)", re.IGNORECASE)
OUTFLOW = re.compile(
    r"\b(?:used|absorbed|consumed|drained|spent|paid|drag|hit$|headwind|shortfall|write-?(?:down|off))\b"
)
"""Words after which a positive figure may stand for a negative one."""
