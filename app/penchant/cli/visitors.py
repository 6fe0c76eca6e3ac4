"""`penchant visitors`"""

from penchant.cli.people import commands

app = commands("visitor")
