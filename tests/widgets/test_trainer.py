import holoviews as hv
import numpy as np
import pandas as pd

import sonarlab as sl


def test_a_plain_table_of_floats_is_drawn():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    trainer = sl.widgets.Trainer(table.assign(label=np.where(table["a"] > 0, "cod", "ling")))
    [layout] = trainer.parts()[1]
    assert hv.render(layout, backend="bokeh") and len(layout[1][()]) == 40
