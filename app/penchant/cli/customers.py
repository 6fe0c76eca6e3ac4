"""`penchant customers`"""

from penchant.cli.people import commands

app = commands("customer")
