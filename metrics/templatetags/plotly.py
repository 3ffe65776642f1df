"""Load Plotly under a policy that allows no inline style."""

import re
from functools import cache
from pathlib import Path

from django import template
from django.contrib.staticfiles import finders

register = template.Library()


@register.simple_tag
@cache
def plotly_style_ids() -> list[str]:
    """Plotly adds a style element for each of these ids unless the page has it. The ids differ between releases."""
    script = Path(str(finders.find("plotly/plotly.min.js"))).read_text(encoding="utf-8")
    return ["plotly.js-style-global", *re.findall(r'getElementById\("([0-9a-f]{64})"\)', script)]
