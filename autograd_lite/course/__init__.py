"""What the lessons are built on: showing pictures, predictions, and exercises that check themselves."""

from autograd_lite.course.assertions import TODO, expect, expect_gradient
from autograd_lite.course.lesson import Lesson

__all__ = ["TODO", "Lesson", "expect", "expect_gradient"]
