import type { LoggedError } from '../../traceback/logged';
import { installedPackage } from './sighting';

const WELL_KNOWN = new Set(
  `accelerate catboost darts datasets deepspeed diffusers dill fastai gensim gym gymnasium imblearn jax joblib keras
  lightgbm lightning matplotlib mlflow nltk numba numpy omegaconf pandas peft pytorch_lightning scipy
  sentence_transformers sklearn spacy stable_baselines3 statsmodels tensorflow timm tokenizers torch torchaudio
  torchtext torchvision transformers ultralytics xgboost`.split(/\s+/),
);

const DISTRIBUTIONS = new Map([
  ['sklearn', 'scikit-learn'],
  ['imblearn', 'imbalanced-learn'],
]);

/** The library that a module belongs to, if it is well known or the traceback shows it installed. */
export function libraryOf(module: string, { frames }: LoggedError): string | undefined {
  const top = module.split('.')[0]!;
  return WELL_KNOWN.has(top) || frames.some(({ file }) => installedPackage(file) === top) ? top : undefined;
}

/** What pip calls a package. */
export function distributionOf(library: string): string {
  return DISTRIBUTIONS.get(library) ?? library;
}
