"""Methods for several files with different columns and no shared rows."""

from causalrep.methods.declaration import Declaration

MULTIDOMAIN = Declaration(
    name="multidomain",
    module="unpaired.method",
    title="Unpaired multi-domain causal representation learning",
    papers="Sturma et al. 2023",
    needs="Two or more files from one population, each with its own columns. No row needs to be in two of them.",
    assumes="Each file's columns are a linear mixture of shared latents and of its own, which do not cause the shared "
    "ones. Every latent's noise is skewed, and no two have the same distribution.",
    identifies="The shared noises and the joint distribution of all columns. If each shared latent has two columns "
    "that no other shared latent touches, also those latents and every arrow among them.",
    several_files=True,
    streams=True,
    most_columns=10_000,
)

METHODS = [MULTIDOMAIN]
