from . import datasets
from .association import loss_matrix, ordinal_gamma
from .fitting import rpart
from .methods.anova import anova
from .methods.classification import classification
from .methods.exp import exp
from .methods.ordinal import generalized_gini, ordinal, twoing
from .methods.poisson import poisson
from .methods.protocol import Method
