FROM node:20-bookworm

# Node looks for packages in every folder above an exercise.
WORKDIR /workspace
RUN npm install --no-audit --no-fund jest@29.7.0 babel-jest@29.7.0 @babel/core@7.25.2 core-js@3.37.1 \
    @exercism/babel-preset-javascript@0.2.1
ENV PATH=/workspace/node_modules/.bin:$PATH
