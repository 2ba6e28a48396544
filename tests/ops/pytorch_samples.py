"""Runs PyTorch's OpInfo and ModuleInfo samples on every callable of ours that has the same name.

test_pytorch_samples.py runs this file as a script, because importing `torch.testing._internal` changes global state:
random seeds, backend flags and the Hypothesis profile. To list the outcomes for some ops or modules:

    python -m tests.ops.pytorch_samples cumsum nn.Linear

Each output line is a JSON record of one call. Its outcome is "agree", "raise" (only we raise), "differ",
"reject" (both raise) or "accept" (only PyTorch raises).
"""

import copy
import functools
import inspect
import json
import sys
import warnings

import numpy as np
import torch
from torch.nn.utils.rnn import PackedSequence
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_utils import set_rng_seed
from torch.utils._pytree import tree_leaves, tree_map

import autograd_lite as al
from autograd_lite.ops.random import set_default_generator
from autograd_lite.torch_replacement.generator import TorchGenerator

DTYPES = (torch.float64, torch.float32, torch.int64, torch.uint8, torch.bool)
TOLERANCES = {"float64": 1e-9, "float32": 2e-4, "float16": 1e-2}
# Only the shapes and dtypes of these results are comparable.
NONDETERMINISTIC_OPS = {
    "empty", "empty_like", "new_empty", "rand_like", "randn", "randn_like", "randint", "randint_like", "normal",
    "uniform", "bernoulli", "multinomial", "nn.functional.dropout", "nn.functional.dropout2d",
}  # fmt: skip
# Unless the sort is stable, the order of equal elements is unspecified. These are the results that hold indices.
SORT_INDEX_RESULTS = {"sort": "output 1", "topk": "output 1", "argsort": "output 0"}
# Our tensors have one layout, and these keywords do not affect values.
LAYOUT_KEYWORDS = {"memory_format", "layout"}
# The samples of these ops list their arguments in another order than the function takes them.
ARGUMENT_ORDERS = {
    "where": lambda x, condition, y: (condition, x, y),
    "einsum": lambda operands, equation: (equation, operands),
    "nn.functional.embedding": lambda weight, indices: (indices, weight),
}


def get_attribute(root, dotted_name):
    return functools.reduce(lambda parent, name: getattr(parent, name, None), dotted_name.split("."), root)


def convert_argument(library, value):
    """A copy of `value` for `library`. Tensors become leaves."""
    if isinstance(value, torch.Tensor):
        return library.tensor(value.numpy(force=True), requires_grad=value.requires_grad)
    if isinstance(value, PackedSequence):
        return library.nn.utils.rnn.PackedSequence(*(convert_argument(library, field) for field in value))
    if library is al and isinstance(value, torch.nn.TransformerEncoderLayer):
        return convert_encoder_layer(value)
    if inspect.isroutine(value):  # an activation function
        return getattr(library.nn.functional, value.__name__)
    if library is al and isinstance(value, torch.dtype):
        return np.dtype(str(value).removeprefix("torch."))
    return str(value) if isinstance(value, torch.device) else value


def convert_encoder_layer(layer):
    """Our layer with the same hyperparameters, as an argument of `TransformerEncoder`, which loads its weights."""
    return al.nn.TransformerEncoderLayer(
        layer.linear1.in_features,
        layer.self_attn.num_heads,
        layer.linear1.out_features,
        layer.dropout.p,
        convert_argument(al, layer.activation),
        layer.norm1.eps,
        layer.self_attn.batch_first,
        layer.norm_first,
        bias=layer.linear1.bias is not None,
    )


def to_array(value):
    return np.array(value.detach().numpy() if isinstance(value, (torch.Tensor, al.Tensor)) else value)


def flatten_outputs(output):
    if isinstance(output, (tuple, list)):
        return [leaf for element in output for leaf in flatten_outputs(element)]
    return [] if output is None else [output]


def collect_results(library, output, inputs):
    """The outputs, and the gradients of a fixed random projection of them, as arrays by name."""
    outputs = flatten_outputs(output)
    results = {f"output {index}": to_array(value) for index, value in enumerate(outputs)}
    leaves = [value for value in inputs if getattr(value, "requires_grad", False)]
    differentiable_outputs = [value for value in outputs if getattr(value, "requires_grad", False)]
    rng = np.random.default_rng(0)
    for value in differentiable_outputs:
        upstream = np.asarray(rng.normal(size=tuple(value.shape)), to_array(value).dtype)
        value.backward(library.tensor(upstream), retain_graph=True)
    for index, leaf in enumerate(leaves):
        results[f"gradient {index}"] = to_array(library.zeros_like(leaf) if leaf.grad is None else leaf.grad)
    return results


def find_difference(actual, expected, unspecified_results):
    if actual.keys() != expected.keys():
        return f"results {list(actual)}, expected {list(expected)}"
    float_dtypes = [array.dtype.name for array in expected.values() if array.dtype.kind == "f"]
    tolerance = max((TOLERANCES[name] for name in float_dtypes), default=0)
    for name, array in actual.items():
        reference = expected[name]
        if (array.shape, array.dtype) != (reference.shape, reference.dtype):
            return f"{name} is {array.dtype}{array.shape}, expected {reference.dtype}{reference.shape}"
        if name not in unspecified_results and not np.array_equal(array, reference):
            rtol = tolerance if array.dtype.kind == "f" else 0
            mismatch = ~np.isclose(array, reference, rtol, rtol, equal_nan=True)
            if mismatch.any():
                return f"{name} has {array[mismatch][:3]}, expected {reference[mismatch][:3]}"
    return None


def compare_libraries(run, unspecified_results=()):
    """The outcome of `run(library)` on both libraries, and its explanation."""
    results, errors = {}, {}
    for library in torch, al:
        try:
            results[library] = run(library)
        except Exception as error:
            errors[library] = f"{type(error).__name__}: {error}"[:200]
    if errors:
        return "reject" if len(errors) == 2 else "raise" if al in errors else "accept", errors.get(al) or errors[torch]
    difference = find_difference(results[al], results[torch], unspecified_results)
    return "differ" if difference else "agree", difference


def describe_arguments(arguments):
    def describe_value(value):
        return f"{str(value.dtype)[6:]}{list(value.shape)}" if isinstance(value, torch.Tensor) else value

    return str(tree_map(describe_value, arguments))[:300]


def find_variants(op_info):
    """The functions, methods, in-place methods and operators of `op_info` that both libraries have."""
    variants = {}
    for name in op_info.name, *(alias.name for alias in op_info.aliases):
        for path in name, f"Tensor.{name}", f"Tensor.{name}_":
            # `al.trace` is the step-through, and `al.float` is a dtype.
            if path != "trace" and all(
                callable(member) or hasattr(member, "__get__")
                for member in (get_attribute(al, path), get_attribute(torch, path))
            ):
                variants[path] = functools.partial(get_attribute, dotted_name=path)
    for function in op_info.operator_variant, op_info.inplace_operator_variant:
        if function is not None and hasattr(al.Tensor, f"__{function.__name__.rstrip('_')}__"):
            variants[f"operator.{function.__name__}"] = lambda library, function=function: function
    return variants


def run_op_sample(library, path, get_function, sample):
    kwargs = {key: value for key, value in sample.kwargs.items() if key not in LAYOUT_KEYWORDS}
    args, kwargs = tree_map(functools.partial(convert_argument, library), ((sample.input, *sample.args), kwargs))
    inputs, function = tree_leaves((args, kwargs)), get_function(library)
    if kwargs.get("dropout_p"):  # attention, whose result is comparable if both libraries draw the same mask
        library.manual_seed(0)
    if path in ARGUMENT_ORDERS:
        args = ARGUMENT_ORDERS[path](*args)
    if path.startswith("operator.i") or (path.endswith("_") and not path.endswith("__")):
        args = (args[0].clone(), *args[1:])  # a leaf that requires grad cannot be written
        function(*args, **kwargs)
        return collect_results(library, args[0], inputs)
    output = function(*args, **kwargs) if callable(function) else function.__get__(*args)
    results = collect_results(library, output, inputs)
    if args and getattr(args[0], "requires_grad", False):  # a view must follow its input, and a copy must not
        args[0].data += 1
        results |= {
            f"output {index} after a write": to_array(value) for index, value in enumerate(flatten_outputs(output))
        }
    return results


def generate_op_samples(op_info):
    set_rng_seed(0)  # once: seeding for each sample, as PyTorch does, takes longer than running it
    for dtype in DTYPES:
        if op_info.supports_dtype(dtype, "cpu"):
            requires_grad = op_info.supports_autograd and dtype.is_floating_point
            yield from op_info.sample_inputs("cpu", dtype, requires_grad=requires_grad, set_seed=False)
    if op_info.error_inputs_func is not None:
        yield from (error_input.sample_input for error_input in op_info.error_inputs("cpu"))


def find_unspecified_results(op_name, sample):
    """The results of which only the shape and dtype can be compared."""
    if op_name in NONDETERMINISTIC_OPS:
        return {"output 0", "output 0 after a write", "gradient 0"}
    if op_name in SORT_INDEX_RESULTS and not sample.kwargs.get("stable"):
        has_ties = sample.input.unique().numel() < sample.input.numel()
        return {SORT_INDEX_RESULTS[op_name], f"{SORT_INDEX_RESULTS[op_name]} after a write"} if has_ties else ()
    return ()


def compare_op(op_info):
    variants = find_variants(op_info)
    # Where several names are one function of ours, the first runs in every dtype and the others in float64.
    distinct_paths = {inspect.unwrap(get_function(al)): path for path, get_function in reversed(variants.items())}
    for sample in generate_op_samples(op_info) if variants else ():
        arguments = describe_arguments((sample.input, *sample.args, sample.kwargs))
        unspecified_results = find_unspecified_results(op_info.name, sample)
        is_float64 = getattr(sample.input, "dtype", torch.float64) == torch.float64
        for path, get_function in variants.items():
            if path.startswith(("Tensor.", "operator.")) and not isinstance(sample.input, torch.Tensor):
                continue
            if not is_float64 and path not in distinct_paths.values():
                continue
            run = functools.partial(run_op_sample, path=path, get_function=get_function, sample=sample)
            yield path, arguments, *compare_libraries(run, unspecified_results)


def run_module_sample(library, name, sample, dtype, training, state):
    """Construct the module and call it. PyTorch runs first, and stores its initial parameters in `state`."""

    def convert(tree):
        return tree_map(
            functools.partial(convert_argument, library), tree, is_leaf=lambda value: isinstance(value, PackedSequence)
        )

    args, kwargs = convert((sample.constructor_input.args, sample.constructor_input.kwargs))
    module = getattr(library.nn, name)(*args, **kwargs).to(convert(dtype)).train(training)
    if sample.forward_input is None:
        return {}
    args, kwargs = convert((sample.forward_input.args, sample.forward_input.kwargs))
    if name.startswith("Lazy"):
        module(*args, **kwargs)  # creates the parameters
    if library is torch:
        state.update(copy.deepcopy(module.state_dict()))
    module.load_state_dict(convert(state))
    results = collect_results(library, module(*args, **kwargs), [*tree_leaves((args, kwargs)), *module.parameters()])
    return results | {buffer_name: to_array(buffer) for buffer_name, buffer in module.named_buffers()}


def generate_module_samples(module_info, dtype, training):
    options = {"device": "cpu", "dtype": dtype, "requires_grad": True, "training": training}
    torch.manual_seed(0)
    yield from module_info.module_inputs_func(module_info, **options)
    if module_info.module_error_inputs_func is not None:
        yield from (error.module_error_input for error in module_info.module_error_inputs_func(module_info, **options))


def compare_module(module_info):
    name = module_info.module_cls.__name__
    if getattr(torch.nn, name, None) is not module_info.module_cls or not hasattr(al.nn, name):
        return
    for dtype in torch.float64, torch.float32:
        for training in True, False:
            for sample in generate_module_samples(module_info, dtype, training):
                calls = [(call.args, call.kwargs) for call in (sample.constructor_input, sample.forward_input) if call]
                run = functools.partial(
                    run_module_sample, name=name, sample=sample, dtype=dtype, training=training, state={}
                )
                yield f"nn.{name}", f"{describe_arguments(calls)} {training=}", *compare_libraries(run)


def main(selected_names):
    torch.set_default_dtype(torch.float64)  # our documented default
    torch.set_num_threads(1)
    set_default_generator(TorchGenerator())
    warnings.simplefilter("ignore")
    for compare, database in (compare_op, op_db), (compare_module, module_db):
        for info in database:
            if not selected_names or info.name in selected_names:
                for record in compare(info):
                    print(json.dumps(dict(zip(("name", "arguments", "outcome", "detail"), record, strict=True))))


if __name__ == "__main__":
    main(sys.argv[1:])
