"""For the API page: an estimator's constructor and docstring are derived on import, and are not in its source."""

import inspect

import griffe


class DerivedEstimators(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        if not cls.path.startswith("causalrep.estimators."):
            return
        live = griffe.dynamic_import(cls.path)
        if "method" not in vars(live):
            return
        untyped = {"warn_missing_types": False}  # derived parameters have no annotations
        cls.docstring = griffe.Docstring(live.__doc__, parent=cls, parser="google", parser_options=untyped)
        keywords = [
            griffe.Parameter(name, kind=griffe.ParameterKind.keyword_only, default=repr(parameter.default))
            for name, parameter in inspect.signature(live).parameters.items()
        ]
        first = griffe.Parameter("self", kind=griffe.ParameterKind.positional_or_keyword)
        cls.set_member("__init__", griffe.Function("__init__", parameters=griffe.Parameters(first, *keywords)))
