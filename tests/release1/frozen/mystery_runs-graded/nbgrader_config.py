"""Lets nbgrader's export and formgrader work in this folder."""

c = get_config()
c.CourseDirectory.course_id = "teachsafe"
