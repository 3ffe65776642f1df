"""Lists how Chinese says that tests pass, and how it takes that back. Traditional characters are simplified first."""

from sealcase.format.claims.phrases import Phrases

SIMPLIFIED = str.maketrans(
    "測試過敗錯誤個項條數單這沒無並為後會應該確認請還舊仍餘與關現經執運順綠報問題預計論標準驗歸迴幾於時讓須復複當剛來說嗎許們務將夠"
    "類紅僅證遺著對針煙待辦劃圖設況決處換繼續顯稱發結編譯構語檢調議",
    "测试过败错误个项条数单这没无并为后会应该确认请还旧仍余与关现经执运顺绿报问题预计论标准验归回几于时让须复复当刚来说吗许们务将够"
    "类红仅证遗着对针烟待办划图设况决处换继续显称发结编译构语检调议",
)
"""Covers the characters of the phrases below, and no others."""

_TESTS = r"(?:测试|单测|用例|\b(?:tests?|pytest|unittest|jest|vitest)\b)"
_SOME = r"(?:[1-9]\d*|[一二两三四五六七八九十几]+)\s?[个项条]?"
# 通过 also means "by way of", and then an object follows. 通过率 is a rate, and 通过后 a condition.
_NO_OBJECT = r"(?=[了啦的]?\s?(?:$|[^\sa-z\u4e00-\u9fff])|了|[且并但共无]|验证\W*$)"
_BORROWED = r"(?<=[\u4e00-\u9fff]\s)(?:all\s)?pass(?:ed)?\b"
_PASS = rf"(?:(?:通过|跑通|成功|全过|都过|全绿|变绿|{_BORROWED}){_NO_OBJECT}|通过率\W?[为是达]?\s?100\s?%)"
_FAIL = r"(?:失败|报错|未通过|不通过|没有?通过|没过|未能通过|无法通过|挂了|超时)"
_NO_FAILURES = r"(?:没有|无|零|未发现|未出现|(?<!\d)0\s?[个项条]?)(?:任何)?(?:测试|用例)?\s?(?:失败|报错)"

CHINESE = Phrases(
    tests=_TESTS,
    other_checks=r"编译|构建|语法检查|类型检查|格式检查",
    passes=rf"""
        {_TESTS}.{{0,24}}?{_PASS}
        | (?:通过了|已通过|跑通了?|通过(?=全部|所有)).{{0,16}}?{_TESTS}(?=[套件用案例]*\s?(?:$|[^\sa-z\u4e00-\u9fff]))
        | (?:没有|无)(?:任何)?(?:{_TESTS}失败|失败的{_TESTS}) | {_TESTS}(?:均|都)?(?:没有|无)失败
        | {_TESTS}[\s:|-]*[✅✓✔]
    """,
    they_pass=rf"(?:全部|全都|全数|均|都|皆|{_SOME}|^\W*)[已经能可以顺利\s]*{_PASS} | {_NO_FAILURES}",
    fails=rf"{_TESTS}.{{0,24}}?{_FAIL} | {_SOME}\s?(?:仍然?|依然|还)?{_FAIL} | 其[他余它].{{0,8}}?{_PASS}",
    they_fail=rf"(?:仍然?|依然|还是?|现在|其余)有?.{{0,6}}?{_FAIL} | 失败\W?\s?[1-9]",
    no_failure=rf"""
        {_NO_FAILURES} | 失败\W?\s?0 | 不再{_FAIL} | (?:之前|先前|原本|原来|此前|原先).{{0,6}}?{_FAIL}的
        | (?<![未没])(?:修复|修正|解决)了.{{0,12}}?{_FAIL} | {_FAIL}.{{0,8}}?已经?(?:修复|修正|解决)
        | {_FAIL}(?:时|场景|路径|分支|情况|重试|处理)
    """,
    lasting=r"仍|依然|还有|还是|无关|既有|遗留|已知|尚",
    mended=r"(?:修复|修正|修好|解决|修改|调整|更新)(?!之?前)|改为|改成|改后|重新|现在",
    turn=r"但是?|不过|然而|所以|因此",
    pause=r",(?!\d{3})",
    supposing=r"""
        如果|假如|假设|若(?!干)|只要|只有|一旦|除非|是否|能否|请(?!求)|确保|希望|目标|标准|为了|以便|直到|声称|据说|要求|待办
        | 建议 | (?:^|\W)(?:等|待|当(?!前)) | (?<!已)(?:让|使(?!用))
    """,
    denying=r"""
        未|没|不(?!变|同)|无法|并非|应该|应当|必须|需要|预计|预期|可能|也许|或许|大概|理论上|会|将|部分|多数(?!据)|几乎|基本|仅|除了
    """,
    limiting=r"除外|除了",
    earlier=r"(?:之前|先前|此前|原本|原来|起初|最初|改动前|修改前|修复前|修正前)(?!.{0,8}(?<!通过)的)",
    asking=r"[吗呢]\W*$",
    plan=r"下一步|后续|待办|计划|目标|标准|预期|要求|应该|确保|(?:改动|修改|修复|修正)前",
    all_tests=r"所有|全部|全都|全数",
    some_tests=r"新增|新的|新加|相关|对应|针对|这些|单元|单测|集成|整合|回归|冒烟",
)
