# micromamba create -f environment.yml && micromamba activate ner-core
name: ner-core
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - gensim=4.4.0
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev,lab,spacy,ocr,cluster,elmo]
