from . import selector as selector
