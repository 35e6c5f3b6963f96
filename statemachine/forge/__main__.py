"""For the action, when a comment has started it: prints a pull request's commit and its base branch."""

import sys

from phasegate.events.errors import Error
from phasegate.statemachine.forge import finding
from phasegate.statemachine.git.tree import Tree

try:
    forge, number = finding.at(sys.argv[1], Tree("."))
    pull = forge.pull_request(number)
except Error as error:
    sys.exit(str(error))
print(pull.head, pull.base)
