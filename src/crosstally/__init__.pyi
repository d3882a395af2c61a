from . import plot as plot
from .counting.api import count as count
from .counting.result import Count as Count
from .errors import CrosstallyError as CrosstallyError
from .errors import InputError as InputError
from .errors import NotConvergedError as NotConvergedError
from .errors import TimeLimitError as TimeLimitError
from .errors import TooExpensiveError as TooExpensiveError
from .inference.effect_sizes import EffectSizes as EffectSizes
from .inference.effect_sizes import effect_sizes as effect_sizes
from .inference.independence import independence_test as independence_test
from .inference.many import IndependenceTests as IndependenceTests
from .inference.many import independence_tests as independence_tests
from .inference.outcome import IndependenceTest as IndependenceTest
from .io.reading import crosstab as crosstab
from .io.reading import example as example
from .io.reading import read as read
from .io.reading import read_groups as read_groups
from .outliers.find import find_outliers as find_outliers
from .outliers.result import Outliers as Outliers
from .outliers.result import OutlyingCell as OutlyingCell
from .results import Result as Result
from .table import Margins as Margins
from .table import Table as Table

__version__: str
