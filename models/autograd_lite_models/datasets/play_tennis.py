"""The fourteen days on which decision trees and naive Bayes are usually first worked by hand."""

import numpy as np
from sklearn.utils import Bunch

DAYS = """
Sunny     Hot   High    Weak    no
Sunny     Hot   High    Strong  no
Overcast  Hot   High    Weak    yes
Rain      Mild  High    Weak    yes
Rain      Cool  Normal  Weak    yes
Rain      Cool  Normal  Strong  no
Overcast  Cool  Normal  Strong  yes
Sunny     Mild  High    Weak    no
Sunny     Cool  Normal  Weak    yes
Rain      Mild  Normal  Weak    yes
Sunny     Mild  Normal  Strong  yes
Overcast  Mild  High    Strong  yes
Overcast  Hot   Normal  Weak    yes
Rain      Mild  High    Strong  no
"""


def load_play_tennis() -> Bunch:
    """The weather and whether tennis was played, from Quinlan, "Induction of Decision Trees" (1986).

    >>> days = load_play_tennis()
    >>> days.feature_names, days.data[0].tolist(), str(days.target[0])
    (['outlook', 'temperature', 'humidity', 'wind'], ['Sunny', 'Hot', 'High', 'Weak'], 'no')
    """
    table = np.array(DAYS.split()).reshape(-1, 5)
    names = ["outlook", "temperature", "humidity", "wind"]
    return Bunch(data=table[:, :4], target=table[:, 4], feature_names=names)
