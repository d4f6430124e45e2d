from .recommenders.ratings import Ratings as Ratings
