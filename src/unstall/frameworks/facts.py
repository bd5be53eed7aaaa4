"""Looks up the frameworks' facts, and the user's, by qualified name."""

from __future__ import annotations

from collections import defaultdict

from unstall.declarations import Declarations
from unstall.frameworks import (
    jax,
    keras,
    mxnet,
    numpy,
    paddle,
    python,
    pytorch,
    tensorflow,
    torch_ecosystem,
)
from unstall.frameworks.schema import Embeds, Framework, Hook, Trait
from unstall.frameworks.twins import declared_twins

FRAMEWORKS: tuple[Framework, ...] = tuple(
    module.FACTS
    for module in (python, numpy, pytorch, torch_ecosystem, tensorflow, keras, jax, mxnet, paddle)
)

TAPED = tuple(framework.tensor for framework in FRAMEWORKS if framework.is_taped)

_DECLARED_TRAITS = {
    "cache-flush-in-loop": Trait.FLUSHES_DEVICE,
    "compile-in-loop": Trait.COMPILES,
    "model-load-in-loop": Trait.LOADS_MODEL,
    "save-every-step": Trait.SAVES,
    "session-in-loop": Trait.OPENS_SESSION,
    "sync-in-loop": Trait.READS_DEVICE,
}


class Facts:
    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self.roots = {root for framework in FRAMEWORKS for root in framework.roots}
        self.tensors = {f.tensor: f for f in reversed(FRAMEWORKS) if f.tensor}
        self.callbacks = {k: unit for f in FRAMEWORKS for k, unit in f.callbacks.items()}
        self.twins = declared_twins(declarations)
        self.hooks: dict[str, list[Hook]] = {}
        self._aliases = {old: new for f in FRAMEWORKS for old, new in f.aliases.items()}
        self._embeds = {name: how for f in FRAMEWORKS for name, how in f.embeds.items()}
        self._returns: dict[str, str] = {}
        self._traits: defaultdict[str, set[Trait]] = defaultdict(set)
        self._trait_cache: dict[tuple[str, bool], frozenset[Trait]] = {}
        self._spellings: dict[tuple[Trait, ...], frozenset[str]] = {}
        self._return_cache: dict[tuple[str, bool], str | None] = {}
        for framework in FRAMEWORKS:
            self._add(framework)
        for name, rule in declarations.costly_calls.items():
            self._traits[name].add(_DECLARED_TRAITS[rule])
        for name in declarations.step_hooks:
            owner, _, method = name.rpartition(".")
            self.hooks.setdefault(method, []).append(Hook([owner], [method]))

    def _add(self, framework: Framework) -> None:
        for result, names in framework.returns.items():
            self._returns.update(dict.fromkeys(names, result))
        for trait, names in framework.traits.items():
            for name in names:
                self._traits[name].add(trait)
        for hook in framework.hooks:
            for method in hook.methods:
                self.hooks.setdefault(method, []).append(hook)

    def child(self, parent: str, name: str) -> str:
        """The name of an attribute, in the spelling that the facts use."""
        qualified = f"{parent}.{name}" if parent else name
        return self._aliases.get(qualified, qualified)

    def traits(self, name: str, *, in_project: bool = False) -> frozenset[Trait]:
        key = (name, in_project)
        if key not in self._trait_cache:
            found = (self._traits.get(pattern, ()) for pattern in patterns(name, in_project))
            self._trait_cache[key] = frozenset().union(*found)
        return self._trait_cache[key]

    def returns(self, name: str, *, in_project: bool = False) -> str | None:
        """The type that a call gives, or None if nothing is declared."""
        key = (name, in_project)
        if key not in self._return_cache:
            found = (self._returns[it] for it in patterns(name, in_project) if it in self._returns)
            self._return_cache[key] = next(found, None)
        return self._return_cache[key]

    def embeds(self, name: str) -> Embeds | None:
        return next((self._embeds[key] for key in patterns(name) if key in self._embeds), None)

    def declares(self, name: str) -> bool:
        """Whether a fact names it, as opposed to covering it with a wildcard."""
        tables = (self._traits, self._returns, self._embeds)
        named = (key for key in patterns(name, True) if not key.endswith(">"))
        return any(key in table for key in named for table in tables)

    def spellings(self, *traits: Trait) -> frozenset[str]:
        """The last names of the calls with these traits: where a search starts."""
        if traits not in self._spellings:
            names = (name for name, has in self._traits.items() if not has.isdisjoint(traits))
            self._spellings[traits] = frozenset(name.rpartition(".")[2] for name in names)
        return self._spellings[traits]

    def may_have(self, method: str, traits: tuple[Trait, ...]) -> bool:
        spellings = self._spellings.get(traits) or self.spellings(*traits)
        return (
            method in spellings or ("<class>" if method[0].isupper() else "<function>") in spellings
        )

    def embedding_spellings(self) -> list[str]:
        return sorted({name.rpartition(".")[2] for name in self._embeds})


def patterns(name: str, in_project: bool = False) -> list[str]:
    """The keys that can declare a fact about this name, the most specific first."""
    parent, _, last = name.rpartition(".")
    keys = [name, f"{name.partition('.')[0]}.**.{last}"]
    if not in_project:
        keys.append(f"**.{last}")
    keys.append(f"{parent}.<class>" if last[:1].isupper() else f"{parent}.<function>")
    return keys
