"""A robot and its controller as linear systems about a rest: poles, margins and responses."""
