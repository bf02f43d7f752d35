"""Lets stock nbgrader work in this folder. `teachsafe release` reads it too."""

from teachsafe.publish.starters import release_steps

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "teachsafe"
c.CourseDirectory.source_directory = "solutions"
c.CourseDirectory.release_directory = "exercises"
c.GenerateAssignment.preprocessors = release_steps()
