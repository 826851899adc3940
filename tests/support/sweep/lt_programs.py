"""Products and transforms of cuBLASLt, with each type, order, epilogue, pointer mode and way of scaling."""

import itertools
from functools import partial

from cudagen.plan.elements import ELEMENTS

WORKSPACE, BATCH = 1 << 15, 3
# Of A and B, of C, of D, of the work, and of alpha and beta.
USUAL = {
    "half": ("R_16F", "R_16F", "R_16F", "32F", "R_32F"),
    "bfloat to single": ("R_16BF", "R_32F", "R_32F", "32F", "R_32F"),
    "single": ("R_32F", "R_32F", "R_32F", "32F", "R_32F"),
    "double": ("R_64F", "R_64F", "R_64F", "64F", "R_64F"),
    "bytes": ("R_8I", "R_8I", "R_8I", "32I", "R_32F"),
    **{
        f"fp8 to {d}": ("R_8F_E4M3", c, d, "32F", "R_32F") for c, d in [("R_16BF",) * 2, ("R_16F",) * 2, ("R_32F",) * 2]
    },
    **{f"fp8 with {c}": ("R_8F_E4M3", c, "R_8F_E4M3", "32F", "R_32F") for c in ("R_16BF", "R_16F")},
}
WORK = [
    ("16F", "R_16F"),
    ("32I", "R_32I"),
    ("32I", "R_32F"),
    ("32F", "R_32F"),
    ("32F", "C_32F"),
    ("32F_FAST_TF32", "R_32F"),
]
WORK += [("64F", "R_64F"), ("64F", "C_64F")]
COMPUTE_TYPES = {"16F": 64, "32F": 68, "64F": 70, "32I": 72, "32F_FAST_TF32": 77}  # cuBLAS's module has that enum


def programs(library):
    lt = library.module
    names = [member.name for member in lt.cudaDataType]
    for inputs, work in itertools.product(names, WORK):
        for result in dict.fromkeys((inputs, "R_32F", "R_32I", "C_32F")):
            yield _product((inputs, result, result, *work))
    for types, batch in itertools.product(USUAL.values(), (1, BATCH)):
        yield from (_product(types, batch=batch, epilogue=each.name) for each in lt.Epilogue)
        yield from (_product(types, batch=batch, mode=each.name) for each in lt.PointerMode)
        yield from (_product(types, batch=batch, order=each.name) for each in lt.Order)
        for turns in itertools.product((0, 1), repeat=2):
            yield _product(types, batch=batch, turns=turns, sizes=(37, 21, 45))
        yield _product(types, batch=batch, has_c_layout=False)
        if "8F" in types[0]:
            yield from (_product(types, batch=batch, stated=each, epilogue="GELU_AUX_BIAS") for each in names)
            for scales in itertools.product(getattr(lt, "MatmulMatrixScale", [0]), repeat=2):
                yield _product(types, batch=batch, scales=tuple(map(int, scales)), sizes=(128, 128, 512))
    for pair in [("C_16F", "C_16F"), ("C_16BF", "C_16BF"), ("C_16F", "C_32F")]:
        yield _product((*pair, pair[1], "32F", "C_32F"), is_planar=True)
    for name, order, turn in itertools.product(names, lt.Order, (0, 1)):
        yield f"cublasLtMatrixTransform {name} {order.name} {turn}", partial(transform, name, order.name, turn)


def _product(types, **options):
    return f"cublasLtMatmul {' '.join(types)} {options}", partial(product, types, **options)


def matrix(lt, type_name, rows, columns, order="COL", batch=1, is_planar=False):
    """An array, with gaps between its lines and its matrices, and its layout."""
    data_type, attribute = lt.cudaDataType[type_name], lt.MatrixLayoutAttribute
    element, (line, lines) = lt.library.data_type(data_type), (columns, rows) if order == "ROW" else (rows, columns)
    ld = line + 16
    if order not in ("COL", "ROW"):
        ld, lines = 32 * -(-rows // 32) * 32, -(-columns // 32)
    stride = ld * lines + 32
    layout = lt.matrix_layout_create(data_type, rows, columns, ld)
    settings = {"ORDER": lt.Order[order], "BATCH_COUNT": batch, "STRIDED_BATCH_OFFSET": stride * (batch > 1)}
    if is_planar:
        settings["PLANE_OFFSET"] = stride * ELEMENTS[element][1] // 16
    for name, value in settings.items():
        lt.matrix_layout_set_attribute(layout, attribute[name], value)
    array = lt.ample(element, batch * stride)
    if order in ("COL", "ROW") and not is_planar and ELEMENTS[element][1] % 8 == 0:
        array.view = (line, lines, batch), (1, ld, stride)
    elif not is_planar:  # the manual has whole tiles
        array.length = len(array.data)
    return array, layout


def product(types, lt, handle, batch=1, sizes=(128, 16, 32), turns=(1, 0), order="COL", mode="HOST", **options):
    (m, n, k), layout = sizes, {"order": order, "batch": batch, "is_planar": options.get("is_planar", False)}
    a = matrix(lt, types[0], *((k, m) if turns[0] else (m, k)), **layout)
    b = matrix(lt, types[0], *((n, k) if turns[1] else (k, n)), **layout)
    c, d = (matrix(lt, each, m, n, **layout) for each in types[1:3])
    descriptor = lt.matmul_desc_create(COMPUTE_TYPES[types[3]], lt.cudaDataType[types[4]])
    settings = {"TRANSA": turns[0], "TRANSB": turns[1], "POINTER_MODE": lt.PointerMode[mode]}
    alpha, beta, scale = (
        1 / 8 if types[2:] == ("R_8I", "32I", "R_32F") else 1.0,
        1.0,
        lt.library.data_type(lt.cudaDataType[types[4]]),
    )
    if mode != "HOST":
        alpha = lt.ample(scale, 2 * batch * m)
    if mode in ("DEVICE", "DEVICE_VECTOR"):
        beta = lt.ample(scale, 2 * batch * m)
    if mode.endswith("BETA_HOST"):
        settings["ALPHA_VECTOR_BATCH_STRIDE"] = (m + 16) * (batch > 1)
    if "epilogue" in options:
        settings |= _epilogue(lt, options["epilogue"], options.get("stated"), m, n, batch)
        beta = 0.0 if "GRAD" in options["epilogue"] else beta
    if beta == 0 or mode.endswith("BETA_ZERO"):  # C has its layout's size, though it does not matter
        c[0].length = len(c[0].data)
    if "8F" in types[0]:
        settings |= _scales(lt, options.get("scales"), "8F" in types[2], batch * 1024)
    for name, value in sorted(settings.items(), key=lambda each: each[0].endswith("_POINTER")):
        lt.matmul_desc_set_attribute(descriptor, lt.MatmulDescAttribute[name], value)
    c = c if options.get("has_c_layout", True) else (c[0], None)
    workspace = lt.ample("bytes", WORKSPACE, is_scratch=True)
    lt.matmul(handle, descriptor, alpha, *a, *b, beta, *c, *d, None, workspace, WORKSPACE, 0)


def _epilogue(lt, name, stated, m, n, batch):
    """Its arrays are bytes, so that only the library says how large their elements are."""
    ld = 2 * m
    settings = {"EPILOGUE": lt.Epilogue[name]}
    if "BIAS" in name or "BGRAD" in name:
        settings |= {"BIAS_POINTER": lt.ample("bytes", 8 * batch * ld), "BIAS_BATCH_STRIDE": ld * (batch > 1)}
    if "AUX" in name or name.startswith(("DRELU", "DGELU")):
        settings |= {"EPILOGUE_AUX_POINTER": lt.ample("bytes", 8 * batch * ld * n), "EPILOGUE_AUX_LD": ld}
        settings["EPILOGUE_AUX_BATCH_STRIDE"] = ld * n * (batch > 1)
    return settings | ({"EPILOGUE_AUX_DATA_TYPE": lt.cudaDataType[stated]} if stated else {})


def _scales(lt, modes, has_narrow_result, room):
    settings = {f"{each}_SCALE_POINTER": lt.ample("bytes", 4 * room) for each in "AB"}
    if modes and any(modes):
        settings |= {"A_SCALE_MODE": modes[0], "B_SCALE_MODE": modes[1]}
    if has_narrow_result:
        settings |= {"D_SCALE_POINTER": lt.ample("float32", 64), "AMAX_D_POINTER": lt.ample("float32", 64)}
    return settings


def transform(type_name, order, turn, lt, handle):
    rows, columns = 40, 72
    scale_type = type_name if "64F" in type_name or type_name == "C_32F" else "C_32F" if "C_" in type_name else "R_32F"
    descriptor = lt.matrix_transform_desc_create(lt.cudaDataType[scale_type])
    lt.matrix_transform_desc_set_attribute(descriptor, lt.MatrixTransformDescAttribute.TRANSA, turn)
    a = matrix(lt, type_name, *((columns, rows) if turn else (rows, columns)), batch=1 + turn)
    b, c = (matrix(lt, type_name, rows, columns, order, batch=1 + turn) for _ in range(2))
    lt.matrix_transform(handle, descriptor, 1.0, *a, 1.0, *b, *c, 0)


def shared(module):
    return module.create()
