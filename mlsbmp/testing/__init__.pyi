from .judges import has_judge as has_judge
from .judges import judge as judge
