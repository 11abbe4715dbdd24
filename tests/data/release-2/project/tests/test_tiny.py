import os
import unittest

import tiny


class Test(unittest.TestCase):
    def test_answer(self):
        self.assertGreater(tiny.answer(), 0)
        self.assertNotIn("TINY_FAILS", os.environ)
