"""From a case of `support.cusolver_cases` to the whole call of one function, with arrays that have nothing to spare."""

import inspect
import re
import sys
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np
from cudagen.model import Function, Pointer
from support.cusolver_cases import CASES

DTYPES = {"S": "f4", "D": "f8", "C": "c8", "Z": "c16"}
DATA_TYPES = {"f4": 0, "f8": 1, "c8": 4, "c16": 5}  # of cudaDataType
PRECISIONS = {"f4": 1204, "f8": 1203, "c8": 1214, "c16": 1213}  # of cusolverPrecType_t
CLASSICAL_REFINEMENT = 1102
ON_HOST = ("buffer_on_host", "meig", "h_r_nrm_f")
WORKSPACE_SIZES = {"work": "lwork", "buffer_on_host": "workspace_in_bytes_on_host"}
_SAME_NAMES = {
    "aarray": "a", "dipiv": "ipiv", "info_array": "info", "h_meig": "meig", "gesv_irs_params": "params",
    "gels_irs_params": "params", "gesv_irs_infos": "infos", "gels_irs_infos": "infos", "ld_urand": "ldurand",
    "ld_vrand": "ldvrand", "ldda": "lda", "lddb": "ldb", "lddx": "ldx", "data_type_de": "data_type_d",
    **dict.fromkeys(("workspace", "buffer_on_device", "p_buffer"), "work"),
    **dict.fromkeys(("lwork_bytes", "workspace_in_bytes", "workspace_in_bytes_on_device"), "lwork"),
}  # fmt: skip


def plain(keyword):
    """One name for what the functions call by several."""
    short = re.sub("^(d|dev)_", "", keyword)
    return _SAME_NAMES.get(short, short)


def squeezed(name):
    return name.removeprefix("cusolverDn").replace("_", "").lower()


@dataclass(frozen=True)
class Routine:
    function: Function
    prefix: str  # "D", "DS", "X", "IRSX", or none for the first 64-bit functions
    family: str

    @property
    def dtypes(self):
        return [DTYPES[self.prefix[0]]] if self.prefix[:1] in DTYPES else list(DTYPES.values())

    def within(self, module, suffix=""):
        """`module` may be something that stands for it."""
        name = _by_squeezed_name(module.__name__).get(squeezed(self.function.name + suffix))
        return name and getattr(module, name)

    def target(self, keyword):
        """What the header says that the parameter points to."""
        return next(p.type.to for p in self.function.signature.parameters if squeezed(p.name) == squeezed(keyword))

    def only_reads(self, keyword):
        """By the header, but for three inputs that it forgets to call const."""
        forgotten = {"ormtr": ("a", "tau"), "gesv": ("b",), "gels": ("b",)}.get(self.family, ())
        target = self.target(keyword)
        return plain(keyword) in forgotten or (not isinstance(target, Pointer) and target.const)

    def writes_gaps(self, name, values):
        """As seen on a GPU. For these, the bindings must take no view."""
        is_wide = values.get("m", values["n"]) < values["n"]
        return name in {"orgtr": ["a"], "gesvdp": ["u", "v"], "gesvdjBatched": ["a"] * is_wide}.get(self.family, [])


@cache
def _by_squeezed_name(module):
    return {squeezed(name): name for name, value in vars(sys.modules[module]).items() if inspect.isbuiltin(value)}


def keywords_of(function):
    return _keywords_of(inspect.unwrap(function))


@cache
def _keywords_of(function):
    return {plain(keyword): keyword for keyword in inspect.signature(function).parameters}


def routines(api):
    """Each function that works on a matrix, which shows by its leading dimension."""
    found = []
    for function in api.functions:
        name = function.name.removeprefix("cusolverDn")
        if not name.endswith("_bufferSize") and any(p.name.startswith("ld") for p in function.signature.parameters):
            prefix = re.match("IRSX|[SDCZ][A-Z]|(?!Syevd)[SDCZX]|", name)[0]
            family = name[len(prefix)].lower() + name[len(prefix) + 1 :]
            if prefix in ("C", "Z"):
                family = re.sub("^un", "or", re.sub("^he", "sy", family))
            found.append(Routine(function, prefix, family))
    return found


def variants(routine):
    """Each type that it takes, with each choice of its case's options."""
    return [(dtype, options) for dtype in routine.dtypes for options in CASES[routine.family][1]]


class OnHost(np.ndarray):
    """As `support.banded.Banded`, with one band."""

    BAND = 64

    def __new__(cls, values):
        return np.concatenate([values, np.full(cls.BAND, 77, values.dtype)])[: len(values)].view(cls)

    def get(self):
        assert (self.base.base[len(self) :] == 77).all(), "the library wrote past the array"
        return np.array(self)


class Laid:
    """An array in column order, with NaNs in the gaps between its columns and between the matrices of a batch."""

    def __init__(self, values, place, *, has_ld, has_stride, has_last_gap):
        batch, rows, columns = (1, len(values), 1) if values.ndim == 1 else (1, *values.shape)[-3:]
        self.ld = rows + 3 if has_ld else rows
        self.stride = self.ld * columns + (5 if has_stride else 0)
        matrix, row, column = np.ogrid[:batch, :rows, :columns]
        self._positions = (matrix * self.stride + column * self.ld + row).reshape(values.shape)
        length = self.ld * columns if has_last_gap else self._positions.max() + 1
        self._before = np.full(length, np.nan if values.dtype.kind in "fc" else 0, values.dtype)
        self._before[self._positions] = values
        self.array = place(self._before.copy())

    def get(self, *, is_only_read, writes_gaps):
        after = self.array.get()
        assert writes_gaps or np.isnan(np.delete(after, self._positions.ravel())).all(), "the library wrote in a gap"
        assert not is_only_read or after.tobytes() == self._before.tobytes(), "the library wrote to an input"
        return after[self._positions]


class Call:
    """`on_device` and `on_host` each make an array that has `get`, from a flat one."""

    def __init__(self, module, handle, routine, dtype, given, on_device, on_host):
        self.function, self._routine, self._dtype = routine.within(module), routine, np.dtype(dtype)
        self._keywords, self._places, self._laid = keywords_of(self.function), (on_device, on_host), {}
        self._values = {"handle": handle, "info": np.zeros(1, "i4"), **_settings(module, routine, dtype), **given}
        sizer = routine.within(module, "_bufferSize")
        for name in self._keywords | (keywords_of(sizer) if sizer else {}):
            if isinstance(self._values.get(name), np.ndarray | list):
                self._lay_out(name)
        if sizer:
            sizes = np.atleast_1d(sizer(**self._arguments_for(sizer))).tolist()
            for (name, size_name), size in zip(WORKSPACE_SIZES.items(), sizes, strict=False):
                is_typed = routine.prefix in DTYPES
                workspace = self._place(name)(np.zeros(size, dtype if is_typed else "u1"))
                workspace.is_scratch = True
                self._values |= {name: workspace, size_name: size}
        self.arguments = self._arguments_for(self.function)

    def run(self):
        """The arguments as the call leaves them, and its `result`."""
        out, problems = SimpleNamespace(**self._values, result=self.function(**self.arguments)), []
        for name, keyword in self._keywords.items():
            try:
                if name in self._laid:
                    is_only_read, writes_gaps = self._routine.only_reads(keyword), self.writes_gaps(name)
                    after = [each.get(is_only_read=is_only_read, writes_gaps=writes_gaps) for each in self._laid[name]]
                    setattr(out, name, after if isinstance(self._values[name], list) else after[0])
                elif name in WORKSPACE_SIZES:
                    self._values[name].get()
            except AssertionError as problem:
                problems.append(f"{keyword}: {problem}")
        assert not problems, "; ".join(problems)
        assert "info" not in self._keywords or not out.info.any(), f"info is {out.info}"
        return out

    def writes_gaps(self, name):
        return self._routine.writes_gaps(name, self._values)

    def _place(self, name):
        return self._places[name in ON_HOST]

    def _lay_out(self, name):
        value, gaps = self._values[name], {"has_ld": f"ld{name}", "has_stride": f"stride_{name}"}
        arrays = value if isinstance(value, list) else [value]
        if name in ("ipiv", "meig"):
            arrays = [value.astype("i4" if self._routine.prefix[:1] in DTYPES else "i8")]
        gaps = {key: each in self._keywords for key, each in gaps.items()}
        gaps["has_last_gap"] = (self._routine.family, name) == ("orgtr", "a")
        laid = self._laid[name] = [Laid(each, self._place(name), **gaps) for each in arrays]
        self._values[name] = [each.array for each in laid] if isinstance(value, list) else laid[0].array
        self._values |= {f"ld{name}": laid[0].ld, f"stride_{name}": laid[0].stride}
        self._values[f"data_type_{name}"] = DATA_TYPES.get(arrays[0].dtype.str[1:])

    def _arguments_for(self, function):
        """An array that is null still has a type, and a leading dimension that the library may look at."""
        values, data_type = self._values, DATA_TYPES[self._dtype.str[1:]]
        longest = max(values["n"], values.get("m", 0))
        usual = {name: longest for name in keywords_of(function) if name.startswith("ld")}
        usual |= {name: data_type for name in keywords_of(function) if "type" in name}
        values = usual | {"work": None} | values
        return {keyword: values[name] for name, keyword in keywords_of(function).items()}


def _settings(module, routine, dtype):
    if routine.prefix == "IRSX":
        params = module.irs_params_create()
        module.irs_params_set_solver_precisions(params, PRECISIONS[dtype], PRECISIONS["c8" if "c" in dtype else "f4"])
        module.irs_params_set_refinement_solver(params, CLASSICAL_REFINEMENT)
        return {"params": params, "infos": module.irs_infos_create()}
    if routine.family.startswith("gesvdj"):
        return {"params": module.create_gesvdj_info()}
    return {"params": module.create_syevj_info() if "vj" in routine.family else module.create_params()}
