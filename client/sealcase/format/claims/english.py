"""Lists how English says that tests pass, and how it takes that back."""

from sealcase.format.claims.phrases import Phrases

_TESTS = r"\b(?:tests?|specs?|suites?|testsuite|pytest|unittests?|jest|vitest|rspec|mocha|tox|ctest|phpunit)\b"
_NUMBER = r"\b(?:[1-9][\d,]*|one|two|three|four|five|six|seven|eight|nine|ten|several|some|few)"
# "The test passes a clock to the scheduler" is another verb, so only these may follow.
_NO_OBJECT = r"""(?=\s?(?:$|[^\sa-z-]|-\s)|\s(?:\w+ly|now|again|too|fine|clean|green|ok|here|still|all|both|with|without
    |on|in|for|under|across|after|against|and|as\s(?:well|expected|before|of|is|does|do)|at|since|unchanged|unmodified
    |except|if|when|once|before|until|unless|including|via|using|this\stime|every\stime|end|twice|overall|together
    |either|regardless|anyway|out\sof\sthe\sbox|by\s\w+ing)\b)"""
_PASS = rf"""(?:\b(?:pass(?:es|ed|ing)?|succeed(?:s|ed|ing)?|green|ok|successful){_NO_OBJECT}
    |\b(?:runs?|ran|running|completed?|completes|finish(?:ed|es)?|came\sback|comes\sback|executed?|is|are)
        \s(?:successfully|clean(?:ly)?|without\s(?:any\s)?(?:errors?|failures?))\b)"""
_NO_FAILURES = r"\b(?:no|zero|0|without(?:\sany)?)\s(?:more\s|test\s|remaining\s)?(?:failures?|failed|failing)\b"
_FAIL = r"\b(?:fail(?:s|ed|ing)?|red|broken|erroring|(?:times?|timed|timing)\sout|errors?\sout|errored)\b"
_BE = r"(?:\s(?:is|are|was|were|has|have|been|all|both|now|still|also|do|does|did|continues?\sto|then|again))*"

ENGLISH = Phrases(
    tests=rf"{_TESTS}|\b(?:test|new|added\s\w+)\scases\b",
    other_checks=r"""
        ^(?!.*(?:\d\s(?:passed|failed)|everything)).*\b(?:lint\w*|builds?|ci|jobs?|mypy|ruff|typecheck|type\scheck)\b
        | ^\W*code\s?[-—:→(] | ^\W*code\spass
    """,
    passes=rf"""
        {_TESTS}(?!-\w|\s(?:for\spassing|plan|step|data|fixtures?|helpers?|runner\b(?!\sreports))).{{0,70}}?(?<!\sfor\s){_PASS}
        | \bpass(?:es|ed|ing)?\s(?:all|every|the|its|both|our|your)\s(?:[\w-]+\s){{0,3}}{_TESTS}(?!\s[a-z]+\sto\b)
        | \b[1-9][\d,]*\s(?:passed|passing){_NO_OBJECT} | \b[1-9][\d,]*\spassing\stests
        | \b[1-9]\d*\s(?:examples?|tests?),?\s0\sfailures
        | \b(?:no|none\sof\sthe|zero)\s{_TESTS}\s(?:are\s|is\s)?fail | \b(?:no|zero)\s(?:failing\stests|test\sfailures)
        | {_TESTS}[\s:|-]*(?:[1-9]\d*\s?)?[✅✓✔] | [✅✓✔]\s?(?:\w+\s)?tests\W*$
    """,
    they_pass=rf"""
        (?:^|:|\b(?:and|now|then|that|confirmed|verified)\b)\W*
            (?:(?:they|everything|all|both|it|which|all\sof\sthem|all\s\d+|100%|\d+/\d+|\d+\s(?:out\s)?of\s\d+)
            {_BE}\s{_PASS})
        | ^(?:\W*results?:)?\W*{_PASS} | \b[1-9][\d,]*\spass{_NO_OBJECT}
        | {_NO_FAILURES}
    """,
    fails=rf"""
        {_TESTS}.{{0,60}}?{_FAIL} | \b[1-9]\d*\s(?:failed|failing|failures?)\b | \bfail(?:ed|ures):\s[1-9]
        | (?<=passed,\s)[1-9]\d*\serrors?\b
        | (?:{_NUMBER}|\bpre-?existing|\bunrelated|\bremaining|\bknown)\s(?:[\w-]+\s){{0,2}}
            (?:failures?|failing\s(?:tests?|specs?))\b
        | {_TESTS}.{{0,30}}?(?:n't|\bnot|\bno\slonger)\s(?:\w+\s)?pass
        | {_TESTS}[\s:|-]*[❌✗✘] | [❌✗✘].{{0,30}}?{_TESTS} | \b[1-9]\d*\s?[❌✗✘]
        | {_TESTS}\s(?:still\s|now\s)?(?:exit(?:s|ed)\s(?:with\s)?(?:code\s)?[1-9]|hangs?\b|crash(?:es)?\b)
        | \b(?:other|remaining|non-pre-?existing)\s(?:\d+\s)?tests{_BE}\spass
    """,
    they_fail=rf"""
        (?:{_NUMBER}|\b(?:they|others|ones|rest|it\sstill))(?:\s(?:unrelated|others?|more|of\sthem|ones?))*{_BE}\s{_FAIL}
        | \bthey\s(?:still\s)?(?:hang|crash)\b | ^\W*(?:still\s)?fail(?:s|ing)?\b | ^\W*[1-9]\d*\serrors?\b
        | \b(?:they|{_NUMBER})\s(?:still\s)?(?:do|does|did)(?:n't|\snot)\W*$
    """,
    no_failure=rf"""
        \b(?:no|zero|0|none\sof\sthe|without(?:\sany)?)\s(?:[\w-]+\s){{0,2}}(?:fail\w*|errors?)
        | \bfail(?:ed|ures):\s0 | \bexpected\s(?:failures?|to\sfail) | (?:n't|\bnot|\bno\slonger)\sfail\w*
        | \b(?:previously|formerly|originally)[\s-]fail\w+
        | \b(?:were|was|had\sbeen|had)\s(?:\d+\s)?(?:fail\w+|broken|red)
        | (?<!n't\s)(?<!not\s)(?:^fix|\bfixe[ds]|\bresolve[ds]|\bcorrected|\brepaired)\s(?:[\w-]+\s){{0,5}}fail\w+
        | \bfail\w+\s(?:[\w-]+\s){{0,3}}(?:is|are|was|were|been)\s(?:now\s|all\s)?(?:fixed|resolved|gone)
        | \bfail\w*\s(?:without|before|on\sthe\sold|with\sthe\sold|when|if|unless|fast|closed|loudly)\b
        | {_TESTS}\s(?:for|that|covering|covers?|checks?|verif\w+|asserts?)\b.{{0,60}}?{_FAIL}
        | \bfail\w*\s(?:against|with)\sthe\s(?:pre-?fix|fix\sreverted|unfixed)
        | \bfail-\w+ | \b(?:would|could|might|makes?)\s(?!not\b)(?:[\w-]+\s){{0,4}}fail\w*
        | \bfailure\s(?:modes?|cases?|paths?|messages?|scenarios?)
    """,
    lasting=r"\b(?:still|remain\w*|pre-?existing|unrelated|already|known|yet)\b",
    mended=r"""
        \b(?:fix\w*|corrected|resolved|repaired|addressed|changed|updated|rewrote|replaced|after(?:wards)?|now|again
            |re-?ran)\b
    """,
    turn=r";|\s[—\N{EN DASH}]\s|—|\b(?:but|so|though|although|however|whereas|while|because)\b(?<!all\sbut)",
    pause=r",\s|\band\s(?=(?:all|the|they|it|i|now|every\w*|both|then|tests|\d+)\b)",
    supposing=r"""
        \b(?:if|unless|until|whether|assuming|provided|as\slong\sas|hope\w*|ensure|verify|confirm|please|todo|goal
            |criteria|criterion|requires?|required|expect(?:ing)?|think|believe|assume|guess|suppos\w+|claim(?:s|ed)?
            |sa(?:ys?|id)|prints?|asked|want(?:s|ed)?|needs?\sto|tr(?:y|ied|ying)\sto|going\sto|let\sme|make\ssure)\b
        | \b(?:when|once|whenever)\b(?!\s(?:i|we|run|again|more)\b) | \bcheck\s(?:that|the|all)\b
        | (?<!managed\s)(?<!able\s)\bto\s(?:make|get|keep|have|see)\b | ^\W*(?:make|get|keep)\s(?!test\b) | \bexpected:
    """,
    denying=r"""
        n't\b | \b(?:not|never|cannot|unable|no\slonger|far\sfrom|should|would|could|will|may|might|must|shall|can|ought
            |likely|probably|presumably|seems?|appears?|most|some|almost|nearly|only|half|few|many|all\sbut
            |(?<!as\s)expected\sto|to\s(?:go|be|stay))\b | 'll\b
        | \b(?:no|none\sof\sthe|zero|0|neither)\s(?:\w+\s)?(?:tests?|specs?)\s(?!(?:are\s|is\s)?fail)
        | \b(?<![.\d])\d\d?(?:\.\d+)?%(?!\scoverage)
    """,
    limiting=r"""
        \b(?:except|apart\sfrom|aside\sfrom|other\sthan|save\sfor|with\sthe\sexception)\b
        | ^\s(?:only\s)?(?:if(?!\syou\s(?:were|want))|unless|once|until|when(?!\s(?:i|we|run)\b)|provided)\b
        | ^\s(?:before|prior\sto|earlier|initially|previously|originally|at\sfirst)\b(?!\sand\safter)
    """,
    earlier=r"""
        \b(?:used\sto|initially|originally|at\sfirst|earlier|baseline|had\s(?:\w+\s)?pass\w+|were\spassing
            |previously(?![\s-](?:fail|broken|skipped|red)))\b
        | ^\W*(?:before|prior\sto)\b
    """,
    asking=r"\?\W*$",
    plan=r"""
        \b(?:next\ssteps?|todo|to\sdo|goals?|criteria|definition\sof\sdone|requirements?|expected|should|baseline
            |make\ssure|ensure|example)\b
        | (?m:^)\W*(?:before|previously|plan)\b
    """,
    all_tests=r"\b(?:all|every\w*|whole|entire|full)\b",
    some_tests=r"""
        \b(?:new|added|related|relevant|targeted|affected|focused|specific|these|those|named|unit|integration|regression
            |e2e|smoke|both|they)\b
        | \btests\s(?:for|in|of)\b | \ball\s(?!the\b|existing\b|\d)[\w-]+\stests
    """,
)
